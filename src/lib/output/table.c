#include "lib/output/table.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/options.h"

// In characters, so the bytes that continue one in UTF-8 do not count.
static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        if ((*text & 0xc0) != 0x80)
            width++;
    return width;
}

static void print_row(char *const *cells, const size_t *widths, size_t columns) {
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    FILE *out = allocated(open_memstream(&line, &size));
    while (columns > 1 && !*cells[columns - 1])
        columns--;
    for (size_t i = 0; i + 1 < columns; i++)
        fprintf(out, "%s%*s", cells[i], (int)(widths[i] - width_of(cells[i]) + 2), "");
    fprintf(out, "%s\n", cells[columns - 1]);
    fclose(out);
    options_print(allocated(line));
}

void table_print(const struct list *cells, size_t columns) {
    AUTO_LIST struct list shown = {0};
    AUTO_FREE size_t *widths = allocated(calloc(columns, sizeof *widths));
    for (size_t i = 0; i < cells->count; i++) {
        list_take(&shown, text_escape(cells->items[i], ""));
        if (width_of(shown.items[i]) > widths[i % columns])
            widths[i % columns] = width_of(shown.items[i]);
    }
    for (size_t i = 0; i + columns <= shown.count; i += columns)
        print_row(shown.items + i, widths, columns);
}
