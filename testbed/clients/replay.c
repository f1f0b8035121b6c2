/* replay FILE: looks names up, one at a time. Each line of FILE is MICROSECONDS NAME ADDRESS, where the time counts
 * from the start. It prints the nanoseconds of each lookup, and fails unless each gives just its ADDRESS. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) return 2;
    char name[256], address[16];
    long long due, began = now();
    while (fscanf(file, "%lld %255s %15s", &due, name, address) == 3) {
        long long pause = due - (now() - began) / 1000;
        if (pause > 0) usleep(pause);
        struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
        long long start = now();
        int error = getaddrinfo(name, NULL, &hints, &found);
        long long took = now() - start;
        if (error || found->ai_next || ((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr != inet_addr(address)) {
            fprintf(stderr, "%s: %s\n", name, error ? gai_strerror(error) : "another address");
            return 1;
        }
        freeaddrinfo(found);
        printf("%lld\n", took);
    }
}
