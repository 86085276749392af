# shellcheck shell=sh
# `usher job --test auto` reads this in the project's folder, as the member. It prints the project's
# test command after a mark, or nothing, and runs none of the project's code.

has_make_target() {
    for file in GNUmakefile makefile Makefile; do
        # make reads the first of these that exists. `test := value` is no target.
        if [ -f "$file" ]; then
            grep -Eq '^([^[:space:]#:=]+ +)*test( +[^[:space:]#:=]+)*[[:space:]]*::?([^:=]|$)' "$file"
            return
        fi
    done
    return 1
}

# Without node there is no npm either. The script that `npm init` writes is no test.
has_npm_script() {
    [ -f package.json ] && node -e '
        const text = require("fs").readFileSync("package.json", "utf8").replace(/^\uFEFF/, "");
        const test = JSON.parse(text).scripts?.test;
        process.exit(test && !test.includes("no test specified") ? 0 : 1);' 2>/dev/null
}

has_python_tests() {
    for file in pyproject.toml pytest.ini tox.ini setup.py setup.cfg conftest.py test_*.py \
        tests/test_*.py test/test_*.py; do
        [ ! -f "$file" ] || return 0
    done
    return 1
}

if has_make_target; then
    echo 'usher-test: make test'
elif [ -f Cargo.toml ]; then
    echo 'usher-test: cargo test'
elif [ -f go.mod ]; then
    echo 'usher-test: go test ./...'
elif has_npm_script; then
    echo 'usher-test: npm test'
elif [ -f uv.lock ] && command -v uv >/dev/null; then
    echo 'usher-test: uv run pytest'
elif has_python_tests; then
    echo 'usher-test: python3 -m pytest'
fi
