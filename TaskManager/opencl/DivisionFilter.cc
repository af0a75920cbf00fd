#include "opencl/DivisionFilter.h"

#include "support/Bytes.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>
#include <utility>

namespace ceria::detail {

namespace {

using SignalHandler = void (*)(int, siginfo_t*, void*);

/// Each action of the program's gets a filter function of its own. So a program that saves the handler, and later calls
/// or restores it, reaches the action that it had then. One with more actions than this has no filter before the rest.
constexpr std::size_t filter_count = 32;

constinit std::atomic<SignalHandler> kernel_division_handler = nullptr;
constinit std::array<struct sigaction, filter_count> filtered_actions{}; ///< An entry never changes once it is in use.
constinit std::size_t filters_in_use = 0;

/// PoCL makes a shared library of each kernel, whose symbols start so.
bool is_in_kernel(void* instruction) {
    Dl_info place{};
    link_map* library = nullptr;
    if (dladdr1(instruction, &place, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) return false;
    std::uintptr_t names = 0;
    std::size_t size = 0;
    for (const auto* entry = library->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
    // The loader has made this an address, unless the library's table is read-only.
    if (names < library->l_addr) names += library->l_addr;
    return std::string_view(reinterpret_cast<const char*>(pointer_to(names)), size).find("_pocl_kernel_") !=
           std::string_view::npos;
}

void act_as(const struct sigaction& action, siginfo_t* info, void* context) {
    const bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
        // When this handler returns, the instruction faults again, and the default action then ends the process.
        std::signal(SIGFPE, SIG_DFL);
        if (was_sent) std::raise(SIGFPE);
        return;
    }
    if ((action.sa_flags & SA_RESETHAND) != 0) std::signal(SIGFPE, SIG_DFL);
    (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(SIGFPE, info, context) : action.sa_handler(SIGFPE);
}

template <std::size_t Index>
void filter_division(int signal, siginfo_t* info, void* context) {
    const bool is_division = info->si_code == FPE_INTDIV || info->si_code == FPE_INTOVF;
    if (is_division && is_in_kernel(info->si_addr)) return kernel_division_handler.load()(signal, info, context);
    act_as(filtered_actions[Index], info, context);
}

template <std::size_t... Indices>
constexpr std::array<SignalHandler, filter_count> make_filters(std::index_sequence<Indices...> /*indices*/) {
    return {filter_division<Indices>...};
}

constexpr std::array division_filters = make_filters(std::make_index_sequence<filter_count>());

/// `filter_count` if the handler is no filter.
std::size_t filter_index(const struct sigaction& action) {
    return std::ranges::find(division_filters, action.sa_sigaction) - division_filters.begin();
}

bool is_same_action(const struct sigaction& a, const struct sigaction& b) {
    for (int signal = 1; signal < NSIG; ++signal) {
        if (sigismember(&a.sa_mask, signal) != sigismember(&b.sa_mask, signal)) return false;
    }
    return a.sa_handler == b.sa_handler && a.sa_flags == b.sa_flags;
}

/// The filter that stands for this action, or `filter_count` if all are taken.
std::size_t filter_for(const struct sigaction& action) {
    if (filter_index(action) != filter_count) return filter_index(action);
    std::size_t index = 0;
    while (index < filters_in_use && !is_same_action(filtered_actions[index], action)) ++index;
    if (index == filters_in_use && index < filter_count) filtered_actions[filters_in_use++] = action;
    return index;
}

} // namespace

void set_kernel_division_handler(const struct sigaction& action) {
    kernel_division_handler = action.sa_sigaction;
}

bool lacks_division_filter(const struct sigaction& present) {
    // A filter that the program has put back with `signal` has lost the flag that it needs.
    return kernel_division_handler != nullptr &&
           (filter_index(present) == filter_count || (present.sa_flags & SA_SIGINFO) == 0);
}

void install_division_filter(const struct sigaction& present) {
    if (!lacks_division_filter(present)) return;
    const std::size_t index = filter_for(present);
    if (index == filter_count) return;

    struct sigaction filter = filtered_actions[index];
    filter.sa_sigaction = division_filters[index];
    filter.sa_flags = static_cast<int>((filter.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    struct sigaction replaced {};
    sigaction(SIGFPE, &filter, &replaced);
    // Another one has been installed meanwhile. It gets its filter at the next launch.
    if (replaced.sa_handler != present.sa_handler) sigaction(SIGFPE, &replaced, nullptr);
}

} // namespace ceria::detail
