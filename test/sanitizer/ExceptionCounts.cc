// Shows ThreadSanitizer the reference counts of exceptions. libstdc++ counts atomically, but is not instrumented, so
// the thread that lets go of an error last would seem to destroy it while another still reads it. These functions stand
// in front of libstdc++'s own and declare the order that the count gives, and no other.
//
// Copies of a standard exception share its message by a second count, which the sanitizer still cannot see.

#include <cxxabi.h>
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

namespace {

using Destructor = void (*)(void*);

/// Callers look it up each time, since the guard of a static would order their threads.
template <class Function>
Function* original(const char* symbol) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

/// A destructor is told only its object, so each type that is thrown takes a slot, with a function that knows the slot.
/// Access is relaxed, since a lock would order all threads that throw, and hide their races.
constexpr std::size_t slot_count = 256;
std::array<std::atomic<Destructor>, slot_count> destructors;

template <std::size_t Slot>
void acquire_and_destroy(void* exception) {
    __tsan_acquire(exception);
    destructors[Slot].load(std::memory_order_relaxed)(exception);
}

template <std::size_t... Slot>
Destructor acquiring(Destructor destructor, std::index_sequence<Slot...> /*slots*/) {
    static constexpr std::array<Destructor, slot_count> wrappers{acquire_and_destroy<Slot>...};
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
        Destructor held = nullptr;
        if (destructors[slot].compare_exchange_strong(held, destructor, std::memory_order_relaxed) ||
            held == destructor)
            return wrappers[slot];
    }
    std::fputs("more types were thrown than ExceptionCounts.cc has slots for\n", stderr);
    std::abort();
}

} // namespace

/// Both `throw` and `std::make_exception_ptr` come through here.
abi::__cxa_refcounted_exception* abi::__cxa_init_primary_exception(void* object, std::type_info* tinfo,
                                                                   Destructor dest) noexcept {
    auto* const next = original<decltype(__cxa_init_primary_exception)>("__cxa_init_primary_exception");
    const Destructor trivial = [](void* /*exception*/) {};
    return next(object, tinfo, acquiring(dest != nullptr ? dest : trivial, std::make_index_sequence<slot_count>()));
}

void std::exception_ptr::_M_release() noexcept {
    auto* const next = original<void(exception_ptr*)>("_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv");
    __tsan_release(_M_exception_object);
    next(this);
}

/// A handler has a reference too. The pointer outlasts it, so the thread lets go through `_M_release`.
void abi::__cxa_end_catch() {
    auto* const next = original<void()>("__cxa_end_catch");
    const std::exception_ptr caught = std::current_exception();
    next();
}
