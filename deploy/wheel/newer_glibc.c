/* Functions that Debian's static GLib and libevent call, and glibc 2.28 lacks. */
#include <sodium/randombytes.h>
#include <unistd.h>

enum { CLOSE_RANGE_SYSCALL = 436 }; /* on x86-64 and on aarch64 */

int close_range(unsigned fd, unsigned max_fd, int flags);
uint32_t arc4random(void);
void arc4random_buf(void *buffer, size_t size);

/* Before Linux 5.9 this fails with ENOSYS, and GLib then closes descriptors one by one. */
int close_range(unsigned fd, unsigned max_fd, int flags)
{
    return (int)syscall(CLOSE_RANGE_SYSCALL, fd, max_fd, flags);
}

uint32_t arc4random(void)
{
    return randombytes_random();
}

void arc4random_buf(void *buffer, size_t size)
{
    randombytes_buf(buffer, size);
}
