#include "support/MemoryReserve.h"

#include "support/Bytes.h"

#include <ceria/Error.h>

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <new>
#include <thread>

namespace ceria::detail {

/// The one mapping behind all shares.
class MemoryReserve::Store {
public:
    /// It is never destroyed, since a manager may be a static object.
    static Store& get() {
        static Store& store = *new Store;
        return store;
    }

    /// Returns false, with the shares as they were, if the mapping cannot grow to hold them.
    bool change_share(std::size_t from, std::size_t to) {
        const std::lock_guard lock(mutex_);
        const std::size_t wanted = wanted_ - from + to;
        if (!resize(to < from ? std::min(wanted, mapped_) : wanted)) return false;
        wanted_ = wanted;
        is_depleted_ = mapped_ < wanted_;
        if (wanted_ != 0 && !std::exchange(has_handler_, true)) programs_handler_ = std::set_new_handler(on_shortage);
        if (wanted_ == 0 && std::get_new_handler() == on_shortage) {
            std::set_new_handler(programs_handler_);
            has_handler_ = false;
        }
        return true;
    }

private:
    Store() {
        pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
    }

    /// `operator new` tries again each time that this returns.
    static void on_shortage() {
        Store& store = get();
        if (OnShortage::current() == OnShortage::fail) {
            const std::new_handler handler = store.programs_handler_;
            return handler != nullptr ? handler() : throw std::bad_alloc();
        }
        if (store.release_some()) return;
        if (!store.has_warned_.exchange(true))
            std::fputs("ceria: the process is out of memory, and its tasks wait until some is freed\n", stderr);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    bool release_some() {
        const std::lock_guard lock(mutex_);
        is_depleted_ = true;
        return mapped_ != 0 && resize(mapped_ - std::min(mapped_, MiB));
    }

    /// The mapping is writable, or the limits on data and on committed memory would not count it.
    bool resize(std::size_t bytes) {
        if (bytes == mapped_) return true;
        if (bytes < mapped_) {
            munmap(mapping_ + bytes, mapped_ - bytes);
        } else {
            void* const grown = mapped_ != 0
                                    ? mremap(mapping_, mapped_, bytes, MREMAP_MAYMOVE)
                                    : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (grown == MAP_FAILED) return false; // NOLINT(performance-no-int-to-ptr)
            mapping_ = static_cast<std::byte*>(grown);
        }
        mapped_ = bytes;
        return true;
    }

    std::mutex mutex_;
    std::byte* mapping_ = nullptr;
    std::size_t mapped_ = 0;
    std::size_t wanted_ = 0;
    /// It stays true if the program has set another since, which may call this one.
    bool has_handler_ = false;
    std::atomic<std::new_handler> programs_handler_{nullptr};
    std::atomic<bool> has_warned_{false};
};

MemoryReserve::MemoryReserve(std::size_t bytes) {
    grow_to(bytes);
}

MemoryReserve::~MemoryReserve() {
    Store::get().change_share(share_, 0);
}

void MemoryReserve::grow_to(std::size_t bytes) {
    const std::size_t share = std::max<std::size_t>(share_, round_up(bytes, MiB));
    if (Store::get().change_share(share_, share)) {
        share_ = share;
    } else if (OnShortage::current() == OnShortage::fail) {
        throw OutOfMemory("the process has no memory left for more tasks: wait for some to end, or free memory");
    }
}

} // namespace ceria::detail
