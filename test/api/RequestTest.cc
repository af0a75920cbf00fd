// What a server does for each request: Buffers that are made and dropped, a reply of unknown length, and many threads.

#include "Catch.h"
#include "Dice.h"
#include "Workshop.h"
#include "api/Runtime.h"
#include "schedule/SpawnRing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

namespace request_test {

using namespace ceria;
using namespace ceria::test;

TEST_CASE_METHOD(Workshop, "a new Buffer is zero, whatever became of those before it", "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    Dice dice(1);
    for (int round = 0; round < 300; ++round) {
        const std::size_t size = dice.pick<std::size_t>({1, 60, 64, 20000}) + dice.below(2);
        const Buffer<Word> x = manager->allocate<Word>(size);
        // The host's bytes are seen only by a view of a Buffer that no device has touched.
        if (dice.one_in(2) && contents(x) != Words(size)) FAIL("round " << round);
        const Buffer<Word> part = x.slice(size / 2, size - size / 2);
        task(Increment, dice.pick({gpu(0), gpu(0), CPU_ANY}), inout(part)).spawn();
        if (dice.one_in(5)) part.write()[0] = 7;
        if (dice.one_in(5)) part.prefetch(HOST);
        const Words ones(part.size(), 1);
        if (dice.one_in(5)) task(Add, CPU_ANY, in(ones), reduce(part, std::plus{}, 0)).spawn().wait();
        if (dice.one_in(2)) manager->wait_all();
    }
    SUCCEED();
}

TEST_CASE_METHOD(Workshop, "a Buffer's bytes cannot be named directly, however the program came by their address") {
    const Buffer<Word> x = start().allocate<Word>(4);
    task(Increment, gpu(0), inout(x)).spawn().wait();
    std::span<Word> bytes;
    if (GENERATE(false, true)) {
        bytes = {x.write().data(), 4};
    } else {
        manager->create_task([&](std::span<Word> words) { bytes = words; }, inout(x)).spawn().wait();
    }
    CHECK_HOLDS(message_of<UsageError>([&] { task(Increment, gpu(0), inout(bytes)).spawn(); }), "directly");
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(manager->adopt(bytes)); }), "belong to a Buffer");
}

TEST_CASE_METHOD(Workshop, "replies of unknown length have the value at their place in the order",
                 "[device][portable]") {
    script.limits.merges = true;
    script.limits.compute_units = 64;
    start(GENERATE(Bench::scripted, Bench::real));
    struct Reply {
        Words words;
        std::array<Word, 1> count;
        Words expected;
    };
    Dice dice(2);
    std::vector<Reply> replies(60);
    for (Reply& reply : replies) {
        // The largest takes two pieces of the staging memory.
        const std::size_t size = &reply == &replies[7] ? 1'100'000 : dice.pick<std::size_t>({1, 100, 5000});
        const std::size_t wanted = size > 5000 ? size - 1 : dice.pick<std::size_t>({0, size, dice.below(size)});
        reply = {Words(size, 9), {static_cast<Word>(wanted - 1)}, counting(wanted)};
        reply.expected.resize(size, 9);
        const Buffer<Word> found = manager->allocate<Word>(size);
        task(Number, gpu(0), overwrite(found)).spawn();
        task(Increment, gpu(0), inout(reply.count)).spawn();
        manager->create_copy(found, reply.words, in(reply.count[0])).spawn();
        if (dice.one_in(3)) task(Increment, gpu(0), inout(found)).spawn();
        if (dice.one_in(3)) task(Number, gpu(0), overwrite(reply.count)).spawn();
        if (dice.one_in(3)) {
            task(Increment, dice.pick({gpu(0), CPU_ANY}), inout(reply.words)).spawn();
            for (Word& word : reply.expected) ++word;
        }
    }
    manager->wait_all();
    CHECK(std::ranges::count_if(replies, [](const Reply& reply) { return reply.words != reply.expected; }) == 0);
}

TEST_CASE_METHOD(Workshop, "a count from the device that is too large fails its copy alone") {
    const Buffer<Word> found = start().allocate<Word>(4);
    std::array replies{Words(4, 9), Words(4, 9)};
    std::array counts{Words{4}, Words{2}};
    std::vector<HTask> copies;
    task(Number, gpu(0), overwrite(found)).spawn();
    for (std::size_t i = 0; i < 2; ++i) {
        task(Increment, gpu(0), inout(counts[i])).spawn();
        copies.push_back(manager->create_copy(found, replies[i], in(counts[i][0])).spawn());
    }
    CHECK_HOLDS(message_of<ArgumentError>([&] { copies[0].wait(); }), "its count is 5");
    copies[1].wait();
    CHECK(replies == std::array{Words(4, 9), Words{0, 1, 2, 9}});
}

TEST_CASE_METHOD(Workshop, "threads that spawn and wait at once each get their own answers") {
    start();
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> clients;
    for (Word client = 0; client < 12; ++client) {
        clients.emplace_back([&, client] {
            for (Word request = 0; request < 10; ++request) {
                const Buffer<Word> x = manager->allocate<Word>(4);
                TaskGroup group(*manager);
                const Word steps = 1 + 4 * client * request;
                for (Word i = 0; i < steps; ++i)
                    group.create_task(Increment, inout(x)).NDrange({4}).set_cpu(gpu(0)).spawn();
                group.wait();
                wrong += contents(x) == Words(4, steps) ? 0 : 1;
            }
        });
    }
    clients.clear();
    CHECK(wrong == 0);
}

TEST_CASE("a manager's remains go with its last handle, though a task was made after its end") {
    std::weak_ptr<detail::Runtime> remains;
    {
        std::optional<Recording> nothing;
        {
            TaskManager manager(plain_config());
            remains = detail::Insider::runtime_of(manager);
            nothing = manager.record([] {});
        }
        nothing->spawn();
    }
    CHECK(remains.expired());
}

TEST_CASE("the ring of spawns keeps each thread's order, and loses nothing when it is full") {
    constexpr std::size_t threads = 4;
    constexpr std::size_t each = 6000;
    std::vector<std::uint64_t> marks(threads * each); // Their addresses stand for tasks.
    detail::SpawnRing ring;
    std::vector<std::jthread> spawners;
    for (std::size_t thread = 0; thread < threads; ++thread) {
        spawners.emplace_back([&, thread] {
            for (std::size_t i = 0, claims = 0; i < each;) {
                const auto place = ring.claim();
                if (!place) {
                    std::this_thread::yield();
                } else if (++claims % 7 == 0) {
                    ring.skip(*place);
                } else {
                    ring.fill(*place, reinterpret_cast<detail::Task*>(&marks[thread * each + i++]));
                }
            }
        });
    }
    std::array<std::size_t, threads> next{};
    std::array<detail::Task*, 100> room{};
    std::size_t misplaced = 0;
    for (std::size_t taken = 0; taken < marks.size(); std::this_thread::yield()) {
        for (detail::Task* task : ring.take(room, 0)) {
            const auto mark = static_cast<std::size_t>(reinterpret_cast<std::uint64_t*>(task) - marks.data());
            misplaced += mark % each == next.at(mark / each)++ ? 0 : 1;
            ++taken;
        }
    }
    CHECK(misplaced == 0);
    CHECK(ring.is_empty());
}

} // namespace request_test
