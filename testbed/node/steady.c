/* steady NAME...: starts a lookup every 40 ms for half an hour, whether or not the earlier ones have ended.
 * Each sends one query and does not try again. The names take turns, and every fourth lookup is over TCP.
 * It prints for each: its number, its start in Unix milliseconds, its duration, its transport, the name, and the
 * address or the error. */
#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static char **names;
static int name_count;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static void *look_up(void *argument) {
    long number = (long)argument;
    const char *name = names[number / 4 % name_count];
    int is_tcp = number % 4 == 3;
    res_init();
    _res.retry = 1;
    if (is_tcp) _res.options |= RES_USEVC;

    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    char address[INET_ADDRSTRLEN];
    long long start = now();
    int error = getaddrinfo(name, NULL, &hints, &found);
    const char *outcome = error ? gai_strerror(error) : address;
    if (!error) {
        inet_ntop(AF_INET, &((struct sockaddr_in *)found->ai_addr)->sin_addr, address, sizeof address);
        freeaddrinfo(found);
        /* glibc waits for ever over TCP. */
        if (now() - start > 5000) outcome = "late";
    }
    printf("%ld %lld %lldms %s %s %s\n", number, start, now() - start, is_tcp ? "tcp" : "udp", name, outcome);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    names = argv + 1;
    name_count = argc - 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (long number = 0; number < 45000; number++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, look_up, (void *)number)) return 1;
        pthread_detach(thread);
        usleep(40000);
    }
}
