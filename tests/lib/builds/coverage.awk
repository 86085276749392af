# Reads a list of sources and then an lcov trace, and prints the share of their lines that ran.
# Below `least` percent, or with USHER_SHOW_LINES set, it lists the others.
BEGIN { FS = "[:,]" }
FILENAME != ARGV[2] { wanted[$0] = 1 }
$1 == "SF" {
    file = $0
    sub(/.*\/src\//, "src/", file)
}
$1 == "DA" && file in wanted {
    lines++
    if ($3 > 0)
        ran++
    else
        missed[file] = missed[file] " " $2
}
END {
    short = lines == 0 || 100 * ran < least * lines
    if (short || ENVIRON["USHER_SHOW_LINES"] != "")
        for (file in missed)
            print file ":" missed[file] | "sort"
    close("sort")
    printf "coverage of %s: %d of %d lines, %.1f%% (at least %d%%)\n", name, ran, lines,
        lines ? 100 * ran / lines : 0, least
    exit short
}
