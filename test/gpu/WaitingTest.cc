// Threads leave their cores while they wait.

#include "Catch.h"
#include "gpu/Rig.h"

#include <chrono>
#include <ctime>
#include <future>
#include <span>
#include <thread>
#include <utility>

namespace waiting_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

/// The time that a thread has spent on a core.
using Usage = std::chrono::nanoseconds;

Usage usage_of_this_thread() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

constexpr std::chrono::milliseconds turn_length = 200ms;

/// A CPU worker and a scripted card that take turns on one word. Each turn is a sleep, so it needs no core.
class Rally {
public:
    Rally() {
        rig_.script.limits.waits_asleep = false;
        rig_.script.is_prompt = true;
        rig_.script.kernels.front().run = [this](const ScriptedCall& call) {
            take_turn(card_);
            increment(call);
        };
        rig_.start(plain_config(2));
        cards_wait();
    }

    /// What the worker used between two of its turns.
    Usage workers_wait() {
        spawn_on_host();
        spawn_on_card();
        spawn_on_host();
        finish(3);
        return host_.wait;
    }

    /// The same for the card's thread.
    Usage cards_wait() {
        spawn_on_card();
        spawn_on_host();
        spawn_on_card();
        finish(3);
        return card_.wait;
    }

private:
    struct Player {
        Usage at_end_of_turn{};
        Usage wait{};
    };

    static void take_turn(Player& player) {
        player.wait = usage_of_this_thread() - player.at_end_of_turn;
        std::this_thread::sleep_for(turn_length);
        player.at_end_of_turn = usage_of_this_thread();
    }

    void spawn_on_host() {
        const auto turn = [this](std::span<std::uint32_t> word) {
            take_turn(host_);
            ++word[0];
        };
        rig_.manager->create_task(turn, inout(word_)).set_cpu(cpu(0)).spawn();
    }

    void spawn_on_card() { rig_.task(First, word_).spawn(); }

    void finish(std::uint32_t turns) {
        rig_.manager->wait_all();
        REQUIRE(std::exchange(word_[0], 0) == turns);
    }

    Player host_;
    Player card_;
    Words word_ = Words(1);
    Rig rig_;
};

TEST_CASE("neither a worker nor a card's thread spins through the other's long turn") {
    Rally rally;
    CHECK(rally.workers_wait() / 1ms < 50);
    CHECK(rally.cards_wait() / 1ms < 50);
}

TEST_CASE("a waiter stays off its core while another thread's long lists keep ending") {
    Words words(200);
    Gate finished;
    Rig rig;
    TaskManager& manager = rig.start();
    const HTask blocked = manager.create_task([&] { finished.pass(); }).set_cpu(IO_ANY).spawn();
    auto waiters_time = std::async(std::launch::async, [&] {
        blocked.wait();
        return usage_of_this_thread();
    });
    for (int batch = 0; batch < 200; ++batch) {
        TaskGroup group(manager);
        for (std::uint32_t& word : words) group.create_task(First, inout(&word, 1)).NDrange({1}).spawn();
        group.wait();
        std::this_thread::sleep_for(2ms);
    }
    finished.open();
    // Spinning through the pauses would take 400 ms.
    CHECK(waiters_time.get() / 1ms < 100);
    CHECK(words == Words(200, 200));
}

} // namespace waiting_test
