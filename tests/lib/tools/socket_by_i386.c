// Makes a vsock socket in the two ways that 32-bit programs have, and fails unless one works.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum {
    I386_SOCKETCALL = 102,
    I386_SOCKET = 359,
    SOCKETCALL_SOCKET = 1,
};

static int call(int number, uintptr_t first, uintptr_t second) {
    int result = -1;
#ifdef __x86_64__
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number), "b"(first), "c"(second), "d"(0)
                     : "memory", "r8", "r9", "r10", "r11");
#endif
    return result;
}

int main(void) {
    void *low = (void *)0x10000000; // an address that fits in 32 bits
    uint32_t *words = mmap(low, 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    words[0] = AF_VSOCK;
    words[1] = SOCK_STREAM;
    if (call(I386_SOCKETCALL, SOCKETCALL_SOCKET, (uintptr_t)words) >= 0)
        return 0;
    return call(I386_SOCKET, AF_VSOCK, SOCK_STREAM) < 0;
}
