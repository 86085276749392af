#include "usher/detach/allowance.h"

#include "lib/base/text.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>

// FNV-1a, cut to 48 bits. Two members with one hash would only share their blocks.
static off_t hash(const char *name) {
    uint64_t sum = 0xcbf29ce484222325;
    for (; *name; name++)
        sum = (sum ^ (unsigned char)*name) * 0x100000001b3;
    return (off_t)(sum & 0xffffffffffff);
}

struct allowance allowance_begin(int folder, const char *member, off_t blocks) {
    return (struct allowance){.folder = folder,
                              .first = hash(member) * blocks,
                              .count = blocks,
                              .held = allocated(calloc((size_t)blocks, sizeof(bool)))};
}

static bool set_lock(int folder, off_t byte, short type) {
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(folder, F_OFD_SETLK, &lock) == 0;
}

static bool is_anothers(int folder, off_t byte) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(folder, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

// A folder takes only read locks, which exclude nobody. So look again once the lock is there.
static bool take_byte(int folder, off_t byte) {
    if (is_anothers(folder, byte) || !set_lock(folder, byte, F_RDLCK))
        return false;
    if (!is_anothers(folder, byte))
        return true;
    set_lock(folder, byte, F_UNLCK);
    return false;
}

bool allowance_take(struct allowance *allowance) {
    for (off_t tried = 0; tried < allowance->count; tried++) {
        off_t block = allowance->next;
        allowance->next = (block + 1) % allowance->count;
        if (!allowance->held[block] && take_byte(allowance->folder, allowance->first + block)) {
            allowance->held[block] = true;
            return true;
        }
    }
    return false;
}
