/* resolve NAME: the addresses that the C library's resolver finds, one a line, or why it found none. */
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int error = getaddrinfo(argv[1], NULL, &hints, &found);
    if (error) {
        puts(error == EAI_NONAME ? "not found" : gai_strerror(error));
        return 0;
    }
    for (; found; found = found->ai_next) {
        char address[NI_MAXHOST];
        if (getnameinfo(found->ai_addr, found->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST)) return 1;
        puts(address);
    }
}
