// When threads wait awake, and when they leave their cores.

#include "Catch.h"
#include "gpu/Rig.h"

#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <functional>
#include <future>
#include <span>
#include <thread>
#include <utility>

namespace waiting_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

struct Usage {
    static Usage of_this_thread() {
        timespec used{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
        rusage counts{};
        getrusage(RUSAGE_THREAD, &counts);
        return {std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec), counts.ru_nvcsw};
    }

    Usage operator-(const Usage& before) const { return {on_core - before.on_core, sleeps - before.sleeps}; }

    std::chrono::nanoseconds on_core{};
    long sleeps = 0;
};

struct Rules {
    std::chrono::milliseconds host_turn{};
    std::chrono::milliseconds card_turn{};
    unsigned workers = 2;
    DeviceInfo::Kind kind = DeviceInfo::Kind::gpu;
    bool waits_asleep = false;
};

/// A CPU worker and a scripted card that take turns on one word. Each turn is a sleep, so it needs no core.
class Rally {
public:
    explicit Rally(const Rules& rules) : rules_(rules) {
        rig_.script.kind = rules.kind;
        rig_.script.limits.waits_asleep = rules.waits_asleep;
        rig_.script.is_prompt = true;
        rig_.script.kernels.front().run = [this](const ScriptedCall& call) {
            take_turn(card_, rules_.card_turn);
            increment(call);
        };
        rig_.start(plain_config(rules.workers));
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

    /// The same two over a pause in which there is no task.
    std::pair<Usage, Usage> waits_over(std::chrono::milliseconds pause) {
        for (int round = 0; round < 2; ++round) {
            std::this_thread::sleep_for(pause);
            spawn_on_card();
            finish(1);
        }
        for (int round = 0; round < 2; ++round) {
            std::this_thread::sleep_for(pause);
            spawn_on_host();
            finish(1);
        }
        return {host_.wait, card_.wait};
    }

private:
    struct Player {
        Usage at_end_of_turn;
        Usage wait;
    };

    static void take_turn(Player& player, std::chrono::milliseconds length) {
        player.wait = Usage::of_this_thread() - player.at_end_of_turn;
        std::this_thread::sleep_for(length);
        player.at_end_of_turn = Usage::of_this_thread();
    }

    void spawn_on_host() {
        const auto turn = [this](std::span<std::uint32_t> word) {
            take_turn(host_, rules_.host_turn);
            ++word[0];
        };
        rig_.manager->create_task(turn, inout(word_)).set_cpu(cpu(0)).spawn();
    }

    void spawn_on_card() { rig_.task(First, word_).spawn(); }

    void finish(std::uint32_t turns) {
        rig_.manager->wait_all();
        REQUIRE(std::exchange(word_[0], 0) == turns);
    }

    Rules rules_;
    Player host_;
    Player card_;
    Words word_ = Words(1);
    Rig rig_;
};

/// Whether it ever holds ten times in a row. A busy machine can make any one try come out either way.
bool steadily(const std::function<bool()>& holds) {
    int in_a_row = 0;
    return eventually([&] {
        while (in_a_row < 10) {
            in_a_row = holds() ? in_a_row + 1 : 0;
            if (in_a_row == 0) return false;
        }
        return true;
    });
}

/// Whether the thread went to sleep without first staying up for 3 ms.
bool is_brief(const Usage& wait) {
    return wait.on_core < 2500us;
}

TEST_CASE("a worker stays awake through a card's turn that is shorter than its own") {
    Rally rally({.host_turn = 4ms, .card_turn = 1ms});
    CHECK(steadily([&] { return rally.workers_wait().sleeps == 0; }));
}

TEST_CASE("a card's thread stays awake through a short host task between two kernels") {
    Rally rally({.host_turn = 2ms});
    CHECK(steadily([&] { return rally.cards_wait().sleeps == 0; }));
}

TEST_CASE("neither a worker nor a card's thread spins through the other's long turn") {
    Rally rally({.host_turn = 200ms, .card_turn = 200ms});
    CHECK(rally.workers_wait().on_core / 1ms < 50);
    CHECK(rally.cards_wait().on_core / 1ms < 50);
}

TEST_CASE("a worker does not stay up after a short task, or for a device that needs its core") {
    Rally rally(
        GENERATE(Rules{.card_turn = 6ms}, Rules{.host_turn = 4ms, .card_turn = 6ms, .kind = DeviceInfo::Kind::cpu}));
    CHECK(steadily([&] { return is_brief(rally.workers_wait()); }));
}

TEST_CASE("a device's thread does not stay up while every worker is busy, or if it never polls") {
    Rally rally(GENERATE(Rules{.host_turn = 6ms, .workers = 1}, Rules{.host_turn = 6ms, .waits_asleep = true}));
    CHECK(steadily([&] { return is_brief(rally.cards_wait()); }));
}

TEST_CASE("neither stays up when no task is left for the card") {
    Rally rally({.host_turn = 4ms});
    CHECK(steadily([&] {
        const auto [workers, cards] = rally.waits_over(6ms);
        return is_brief(workers) && is_brief(cards);
    }));
}

TEST_CASE("a waiter stays off its core while another thread's long lists keep ending") {
    Words words(200);
    Gate finished;
    Rig rig;
    TaskManager& manager = rig.start();
    const HTask blocked = manager.create_task([&] { finished.pass(); }).set_cpu(IO_ANY).spawn();
    auto waiters_time = std::async(std::launch::async, [&] {
        blocked.wait();
        return Usage::of_this_thread().on_core;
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
