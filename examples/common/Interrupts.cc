#include "Interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace example {
namespace {

// Each side writes its own and then reads the other's, so one of them sees both.
std::atomic<int> holders{0};
std::atomic<int> caught{0};

/// By the signal itself, so that a shell stops its script too.
[[noreturn]] void end_by(int signal) {
    std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::raise(signal);
    _exit(128 + signal); // The first process of a container outlives that.
}

void on_interrupt(int signal) {
    caught = signal;
    if (holders == 0) end_by(signal);
}

void let_go() {
    if (--holders == 0 && caught != 0) end_by(caught);
}

} // namespace

void catch_interrupts() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
}

Uninterrupted::Uninterrupted() {
    ++holders;
    if (caught == 0) return;
    let_go();
    for (;;) pause();
}

Uninterrupted::~Uninterrupted() {
    let_go();
}

} // namespace example
