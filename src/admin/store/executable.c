#include "admin/store/executable.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"

#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <string.h>

static const struct {
    const char *name;
    unsigned machine;
    unsigned also_runs_on;
} machines[] = {
    {"x86_64", EM_X86_64, EM_NONE}, {"i386", EM_386, EM_X86_64},  {"aarch64", EM_AARCH64, EM_NONE},
    {"arm", EM_ARM, EM_AARCH64},    {"ppc64", EM_PPC64, EM_NONE}, {"riscv", EM_RISCV, EM_NONE},
    {"s390", EM_S390, EM_NONE},
};

struct executable executable_inspect(int fd) {
    Elf32_Ehdr header = {0}; // a 64-bit one starts in the same way
    if (pread(fd, &header, sizeof header, 0) < 0)
        return (struct executable){.kind = EXECUTABLE_NOT};
    if (memcmp(header.e_ident, "#!", strlen("#!")) == 0)
        return (struct executable){.kind = EXECUTABLE_SCRIPT};
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return (struct executable){.kind = EXECUTABLE_NOT};
    bool is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    return (struct executable){
        .kind = EXECUTABLE_BINARY,
        .machine = is_big_endian ? be16toh(header.e_machine) : le16toh(header.e_machine),
    };
}

struct executable executable_inspect_path(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return executable_inspect(fd);
}

const char *executable_foreign_machine(const struct executable *executable) {
    unsigned host = executable_inspect_path(PATH_ADMIN).machine;
    if (executable->kind != EXECUTABLE_BINARY || executable->machine == host)
        return NULL;
    for (size_t i = 0; i < COUNT(machines); i++)
        if (machines[i].machine == executable->machine)
            return machines[i].also_runs_on == host ? NULL : machines[i].name;
    return "another architecture";
}
