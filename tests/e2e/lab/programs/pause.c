/* Stands in for the pause image: it holds a Pod's namespaces, and kubeadm's Job runs it with -v. */
#include <signal.h>

int main(int argc, char **argv) {
    int received;
    sigset_t endings;
    (void)argv;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, 0);
    return argc > 1 ? 0 : sigwait(&endings, &received);
}
