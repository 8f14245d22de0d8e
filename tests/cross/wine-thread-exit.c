// Works round a race in Wine 8, for the tests. When a process ends, Wine sends its other threads
// SIGQUIT. A thread that is already in pthread_exit has lost the state that the handler reads, and
// crashes the process. This is preloaded into Wine, and blocks the signal there.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

void pthread_exit(void *result) {
    sigset_t quit;
    sigemptyset(&quit);
    sigaddset(&quit, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &quit, NULL);
    void (*original)(void *) = (void (*)(void *))dlsym(RTLD_NEXT, "pthread_exit");
    original(result);
    __builtin_unreachable();
}
