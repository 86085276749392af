#include "broker/service/repositories.h"

#include <microhttpd.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/param.h>

#define ADVERTISEMENT "application/x-git-upload-pack-advertisement"
#define MOST_KEPT ((size_t)1024) // the newest, since git lists the refs anew for each fetch

struct digest {
    uint8_t bytes[SHA256_DIGEST_SIZE];
};

static struct digest kept[MOST_KEPT];
static size_t noted;

static struct digest digest_of(const char *url) {
    struct sha256_ctx context;
    struct digest digest;
    sha256_init(&context);
    sha256_update(&context, strlen(url), (const uint8_t *)url);
    sha256_digest(&context, sizeof digest.bytes, digest.bytes);
    return digest;
}

void repositories_note_answer(const char *url, unsigned status, const char *content_type) {
    if (status != MHD_HTTP_OK || !content_type)
        return;
    if (strncasecmp(content_type, ADVERTISEMENT, strlen(ADVERTISEMENT)) == 0)
        kept[noted++ % MOST_KEPT] = digest_of(url);
}

bool repositories_has(const char *url) {
    const struct digest wanted = digest_of(url);
    for (size_t i = 0; i < MIN(noted, MOST_KEPT); i++)
        if (memcmp(kept[i].bytes, wanted.bytes, sizeof wanted.bytes) == 0)
            return true;
    return false;
}
