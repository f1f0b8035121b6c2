/* repeat NAME ADDRESS COUNT MILLISECONDS PAUSE_MICROSECONDS: looks NAME up, one lookup at a time, until the count
 * or the time is reached. It prints the nanoseconds of each lookup, and fails unless each gives just ADDRESS. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    /* Its reader is not woken while it measures. */
    static char output[1 << 22];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    long long end = now() + atoll(argv[4]) * 1000000;
    int left = atoi(argv[3]), pause = atoi(argv[5]);
    do {
        struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
        long long start = now();
        int error = getaddrinfo(argv[1], NULL, &hints, &found);
        long long took = now() - start;
        if (error || found->ai_next || ((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr != inet_addr(argv[2])) {
            fprintf(stderr, "%s: %s\n", argv[1], error ? gai_strerror(error) : "another address");
            return 1;
        }
        freeaddrinfo(found);
        printf("%lld\n", took);
        if (pause) usleep(pause);
    } while (--left > 0 && now() < end);
}
