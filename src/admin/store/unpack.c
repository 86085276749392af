#include "admin/store/unpack.h"

#include "admin/store/store_write.h"
#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

#include <brotli/decode.h>
#include <fcntl.h>

enum {
    CHUNK = 256 * 1024,
    MAX_SIZE = 1024 * 1024 * 1024, // a few bytes of input can stand for enough to fill the disk
};

static bool decompress(BrotliDecoderState *decoder, const struct source *source, int to,
                       struct error *error) {
    static uint8_t input[CHUNK];
    static uint8_t output[CHUNK];
    const uint8_t *unread = input;
    size_t unread_size = 0;
    size_t total = 0;
    BrotliDecoderResult state = BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT;
    while (state != BROTLI_DECODER_RESULT_SUCCESS && state != BROTLI_DECODER_RESULT_ERROR) {
        if (state == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT) {
            ssize_t size = read(source->fd, input, sizeof input);
            if (size <= 0)
                break;
            unread = input;
            unread_size = (size_t)size;
        }
        uint8_t *end = output;
        size_t room = sizeof output;
        state = BrotliDecoderDecompressStream(decoder, &unread_size, &unread, &room, &end, NULL);
        total += sizeof output - room;
        if (total > MAX_SIZE)
            return error_set(error, ERROR_USAGE,
                             "%s unpacks to more than 1 GiB; unpack it yourself, and install that",
                             source->path);
        if (!write_all(to, output, sizeof output - room))
            return store_cannot_write(STORE_DRAFTS, error);
    }
    if (state != BROTLI_DECODER_RESULT_SUCCESS)
        return error_set(error, ERROR_USAGE, "%s is cut short or is not Brotli; download it again",
                         source->path);
    return true;
}

bool unpack_brotli(const struct source *source, const char *to, struct error *error) {
    AUTO_CLOSE int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return store_cannot_write(to, error);
    BrotliDecoderState *decoder = allocated(BrotliDecoderCreateInstance(NULL, NULL, NULL));
    bool whole = decompress(decoder, source, fd, error);
    BrotliDecoderDestroyInstance(decoder);
    if (!whole)
        return false;
    if (fchmod(fd, 0755) != 0 || fsync(fd) != 0)
        return store_cannot_write(to, error);
    return true;
}
