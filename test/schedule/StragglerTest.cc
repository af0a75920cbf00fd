// Long and narrow kernels, which a device that serves several groups runs apart from its lists.

#include "Catch.h"
#include "gpu/Rig.h"

#include <algorithm>
#include <future>

namespace straggler_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t long_words = 64 * 1024;

bool all_are(const Words& words, std::uint32_t value) {
    return std::ranges::count(words, value) == std::ssize(words);
}

/// A card on which `Second` is one work-group that goes through all its words, and does not end until it is let go.
struct Server : Rig {
    Server() {
        script.limits.compute_units = 100;
        script.limits.long_group_bytes = long_words;
        script.limits.waits_asleep = false;
        script.is_prompt = true;
        script.kernels.back().run = [](const ScriptedCall& call) { increment({call.arguments, long_words}); };
        script.hung_kernel = "second";
    }
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server() { script.is_hang_over = true; }

    void serve_short_request() {
        TaskGroup request(*manager);
        Words words(4, 7);
        request.create_task(First, inout(words)).NDrange({words.size()}).spawn();
        request.wait();
        CHECK(all_are(words, 8));
    }

    /// Its kernel follows a wide one, and is with the device when this returns.
    HTask begin_long_request(const Config& config = plain_config()) {
        start(config).warm_up();
        serve_short_request();
        long_request.emplace(*manager);
        TaskGroup other(*manager);
        Words word(1);
        other.create_task(First, inout(word)).NDrange({1}).spawn();
        long_request->create_task(First, inout(text)).NDrange({text.size()}).spawn();
        other.wait();
        HTask task = long_request->create_task(Second, inout(text)).NDrange({1}).spawn();
        REQUIRE(eventually([&] { return !script.log({"launch second"}).empty(); }));
        return task;
    }

    void end_long_request(std::uint32_t expected) {
        script.is_hang_over = true;
        long_request->wait();
        CHECK(all_are(text, expected));
    }

    Words text = Words(long_words, 10);
    std::optional<TaskGroup> long_request;
};

} // namespace

TEST_CASE_METHOD(Server, "short requests end while another's long and narrow kernel runs") {
    const HTask slow = begin_long_request();
    for (int i = 0; i < 8; ++i) serve_short_request();
    CHECK_FALSE(slow.done());
    end_long_request(12);
    CHECK(manager->stats().tasks == 12);
}

TEST_CASE_METHOD(Server, "a kernel that follows a straggler waits for its end") {
    begin_long_request();
    long_request->create_task(First, inout(text)).NDrange({text.size()}).spawn();
    serve_short_request();
    end_long_request(13);
}

TEST_CASE_METHOD(Server, "the writer before a straggler leaves the write-back to it, also behind a view") {
    start().warm_up();
    // A lone task puts off a download of this size until its end.
    Words large(1 << 20, 10);
    TaskGroup other(*manager);
    other.create_task(First, inout(large)).NDrange({large.size()}).spawn().wait();
    const Buffer<std::uint32_t> buffer = manager->adopt(large);
    TaskGroup request(*manager);
    stop_at("launch first");
    const HTask writer = request.create_task(First, inout(buffer)).NDrange({large.size()}).spawn();
    stopped.pass();
    request.create_task(Second, inout(buffer)).NDrange({1}).spawn();
    auto seen = std::async(std::launch::async, [&] { return buffer.write()[0]; });
    CHECK(eventually([&] { return manager->stats().unfinished == 3; }));
    release.open();
    writer.wait();
    script.is_hang_over = true;
    CHECK(seen.get() == 13);
}

TEST_CASE_METHOD(Server, "a straggler's fault turns back all the lists that Core could write meanwhile") {
    script.on_call = [this](const std::string& line) {
        if (!script.is_hang_over || !line.starts_with("wait for second") || has_stopped.exchange(true)) return;
        stopped.open();
        release.pass();
        throw DeviceError("a fault");
    };
    begin_long_request();
    REQUIRE(eventually([&] { return manager->stats().workers.back().in_flight == 1; }));
    script.is_hang_over = true;
    stopped.pass();
    // Each fall in priority ends a list.
    std::vector<Words> words(12, Words(4));
    for (std::size_t i = 0; i < words.size(); ++i) {
        task(First, words[i]).set_priority(i % 2 == 0 ? 1 : 0).spawn();
        settle();
    }
    release.open();
    CHECK_THROWS_AS(long_request->wait(), DeviceError);
    CHECK_THROWS_AS(manager->wait_all(), DeviceError);
    serve_short_request();
}

TEST_CASE_METHOD(Server, "a task with a timeout waits for a straggler") {
    begin_long_request();
    Words word(1);
    const HTask guarded = task(First, word).set_timeout(patience).spawn();
    settle();
    CHECK_FALSE(guarded.done());
    end_long_request(12);
    guarded.wait();
    CHECK(word[0] == 1);
}

TEST_CASE_METHOD(Server, "what a straggler writes is evicted only once it has ended") {
    Config config = plain_config();
    config.device_memory = 6 * long_words;
    begin_long_request(config);
    Words rival(long_words);
    const HTask crowded = task(First, rival).spawn();
    settle();
    CHECK(manager->stats().evictions == 0);
    end_long_request(12);
    crowded.wait();
    CHECK(all_are(rival, 1));
}

TEST_CASE_METHOD(Server, "a fault fails the stragglers too, and the device goes on") {
    const bool is_its_own = GENERATE(true, false);
    script.on_call = [this, is_its_own](const std::string& line) {
        if (has_stopped && line.starts_with(is_its_own ? "wait for second" : "launch first") &&
            has_stopped.exchange(false))
            throw DeviceError("a fault");
    };
    begin_long_request();
    has_stopped = true;
    if (is_its_own) {
        script.is_hang_over = true;
    } else {
        Words word(1);
        CHECK_THROWS_AS(task(First, word).spawn().wait(), DeviceError);
    }
    CHECK_THROWS_AS(long_request->wait(), DeviceError);
    serve_short_request();
}

TEST_CASE_METHOD(Server, "the long kernels of a lone group stay in its lists") {
    script.hung_kernel.clear();
    start().warm_up();
    TaskGroup only(*manager);
    for (int i = 0; i < 4; ++i) {
        only.create_task(Second, inout(text)).NDrange({1}).spawn().wait();
        CHECK(manager->stats().lists == i + 1U);
    }
    CHECK(all_are(text, 14));
}

} // namespace straggler_test
