// In the driver's place, it is a driver that its member has stopped.
#include <signal.h>

int main(void) {
    return raise(SIGSTOP);
}
