#pragma once

namespace example {

/// Has SIGINT, SIGTERM and SIGHUP wait for every `Uninterrupted`. Those that the caller ignores stay ignored.
void catch_interrupts();

/// While any exists, an interrupt does not end the process. The last to go then ends it, and no new one is made.
class Uninterrupted {
public:
    Uninterrupted();
    Uninterrupted(const Uninterrupted&) = delete;
    Uninterrupted& operator=(const Uninterrupted&) = delete;
    ~Uninterrupted();
};

} // namespace example
