/* cares NAME: the addresses that c-ares finds, one a line, or why it found none. */
#include <netdb.h>
#include <stdio.h>
#include <sys/select.h>

#include <ares.h>

static void print(void *unused, int status, int timeouts, struct ares_addrinfo *found) {
    (void)unused;
    (void)timeouts;
    if (status != ARES_SUCCESS) {
        puts(ares_strerror(status));
        return;
    }
    for (struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next) {
        char address[NI_MAXHOST];
        if (!getnameinfo(node->ai_addr, node->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST))
            puts(address);
    }
    ares_freeaddrinfo(found);
}

int main(int argc, char **argv) {
    ares_channel channel;
    if (argc != 2 || ares_library_init(ARES_LIB_INIT_ALL) || ares_init(&channel)) return 2;
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(channel, argv[1], NULL, &hints, print, NULL);
    for (;;) {
        fd_set readers, writers;
        FD_ZERO(&readers);
        FD_ZERO(&writers);
        int count = ares_fds(channel, &readers, &writers);
        if (!count) return 0;
        struct timeval wait;
        select(count, &readers, &writers, NULL, ares_timeout(channel, NULL, &wait));
        ares_process(channel, &readers, &writers);
    }
}
