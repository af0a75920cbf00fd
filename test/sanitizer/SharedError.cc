// Usage: shared_error [race|unrelated]
// One thread reads an exception and another destroys it, ordered by nothing but the exception's reference count.
// ThreadSanitizer must accept that. It must report `race`, where both threads write to the exception, and `unrelated`,
// where each has an exception of its own and they write to one variable.

#include <ceria/Error.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

namespace {

enum class Holder { pointer, handler };

/// Drops `error` in such a way that `last` is this thread's last hold on the exception, and calls `use` just before.
template <class E, class Use>
void let_go(std::exception_ptr& error, Holder last, Use use) {
    try {
        std::rethrow_exception(error);
    } catch (E& caught) {
        if (last == Holder::handler) error = nullptr;
        use(caught);
    }
    error = nullptr;
}

/// Calls `first` on another thread and then `second` on this one, in an order that the sanitizer cannot see.
template <class First, class Second>
void in_turn(First first, Second second) {
    std::atomic<bool> is_done = false;
    const std::jthread thread([&] {
        first();
        is_done.store(true, std::memory_order_relaxed);
    });
    while (!is_done.load(std::memory_order_relaxed)) std::this_thread::yield();
    second();
}

template <class E, class First, class Second>
void hand_over(std::exception_ptr error, Holder reader, Holder destroyer, First first, Second second) {
    std::exception_ptr copy = error;
    in_turn([&] { let_go<E>(copy, reader, first); }, [&] { let_go<E>(error, destroyer, second); });
}

template <class E>
std::exception_ptr thrown(const E& value) {
    try {
        throw E(value);
    } catch (...) {
        return std::current_exception();
    }
}

bool is_intact(const std::exception& error) {
    return std::string_view(error.what()) == "planned";
}
bool is_intact(const long& error) {
    return error == 1;
}

template <class E, class Argument>
bool survives_every_hand_over(Argument argument) {
    bool is_right = true;
    const auto read = [&](const E& error) { is_right = is_right && is_intact(error); };
    for (const Holder reader : {Holder::pointer, Holder::handler}) {
        for (const Holder destroyer : {Holder::pointer, Holder::handler}) {
            for (const bool is_thrown : {false, true}) {
                // A statement of its own: a temporary shares the message, and must not be the one to free it.
                std::exception_ptr error = is_thrown ? thrown(E(argument)) : std::make_exception_ptr(E(argument));
                hand_over<E>(std::move(error), reader, destroyer, read, [](const E& /*error*/) {});
            }
        }
    }
    return is_right;
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): one that escapes fails the test
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (mode == "unrelated") {
        // Nothing is thrown, since the unwinder sets itself up once and that orders the threads.
        int turns = 0;
        const auto write_and_drop = [&] {
            ++turns;
            std::make_exception_ptr(1L);
        };
        const auto drop_and_write = [&] {
            std::make_exception_ptr(1L);
            ++turns;
        };
        in_turn(write_and_drop, drop_and_write);
        return turns == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (mode == "race") {
        const auto write = [](long& error) { ++error; };
        hand_over<long>(thrown(1L), Holder::pointer, Holder::pointer, write, write);
        return EXIT_SUCCESS;
    }
    const bool is_right = survives_every_hand_over<ceria::OutOfMemory>("planned") &&
                          survives_every_hand_over<std::domain_error>("planned") && survives_every_hand_over<long>(1L);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
