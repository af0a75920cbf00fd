#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace copy_test {

using namespace ceria;
using namespace ceria::test;

TEST_CASE_METHOD(Workshop, "random copies between ranges and tiles give what the host's would", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    constexpr std::size_t side = 32;
    std::array expected{counting(side * side), counting(side * side, 5000), counting(side * side, 9000)};
    Words lent = expected[0];
    const std::array buffers{manager->adopt(Words(expected[1])), manager->adopt(Words(expected[2]))};
    const auto on = [&](std::size_t store, auto use) { store == 0 ? use(lent) : use(buffers.at(store - 1)); };
    Dice dice(1);
    for (int i = 0; i < 300; ++i) {
        const std::size_t from = dice.below(3);
        const std::size_t to = (from + 1 + dice.below(2)) % 3;
        // The target has the source's elements in another shape.
        const std::size_t rows = 1 + dice.below(side);
        const std::size_t cols = dice.one_in(2) ? side : 1 + dice.below(side);
        const std::array corner{dice.below(side - rows + 1), dice.below(side - cols + 1)};
        on(from, [&](auto& source) {
            if (dice.one_in(2)) {
                task(Increment, GPU_ANY, inout(source)).spawn();
                for (Word& word : expected[from]) ++word;
            }
            on(to, [&](auto& target) {
                manager
                    ->create_copy(tile(source, side, corner[0], corner[1], rows, cols),
                                  tile(target, side, corner[1], corner[0], cols, rows))
                    .spawn();
            });
        });
        for (std::size_t k = 0; k < rows * cols; ++k) {
            expected[to][(corner[1] + k / rows) * side + corner[0] + k % rows] =
                expected[from][(corner[0] + k / cols) * side + corner[1] + k % cols];
        }
    }
    manager->wait_all();
    CHECK(bool(std::array{lent, contents(buffers[0]), contents(buffers[1])} == expected));
}

TEST_CASE_METHOD(Workshop, "a copy takes the shortest way", "[device][portable]") {
    start(Bench::real);
    constexpr std::size_t words = 64;
    std::vector<Buffer<Word>> results;
    for (int i = 0; i < 1000; ++i)
        task(Number, GPU_ANY, overwrite(results.emplace_back(manager->allocate<Word>(words)))).spawn();
    const Buffer<Word> other = manager->allocate<Word>(words);

    manager->create_copy(results[0], other).spawn().wait();
    CHECK(uploaded() + downloaded() == 0);
    CHECK(contents(other) == counting(words));

    const Words sevens(words, 7);
    manager->create_copy(sevens, results[0]).spawn().wait();
    CHECK(contents(results[0]) == sevens);
    CHECK(downloaded() == words * sizeof(Word));

    Words all(results.size() * words);
    const std::uint64_t copies = manager->stats().copies;
    TaskGroup group(*manager);
    const Recording gather = manager->record([&] {
        for (std::size_t i = 1; i < results.size(); ++i)
            group.create_copy(results[i], std::span(all).subspan(i * words, words)).set_cpu(GPU_ANY).spawn();
    });
    gather.spawn().wait();
    CHECK(manager->stats().copies - copies < 10);
    CHECK(std::ranges::count(all, words - 1) == 999);
}

TEST_CASE_METHOD(Workshop, "elements of any size and alignment are copied whole", "[device][portable]") {
    start(Bench::real);
    const Where where = GENERATE(CPU_ANY, GPU_ANY);
    const auto check = [&](auto value) {
        const std::vector from(301, value);
        std::vector<decltype(value)> to(303);
        manager->create_copy(from, std::span(to).subspan(1, 301)).set_cpu(where).spawn().wait();
        CHECK(std::ranges::count(to, value) == 301);
        CHECK(bool(to.front() != value && to.back() != value));
    };
    check(std::array<char, 3>{1, 2, 3});
    check(std::array<short, 3>{1, 2, 3});
    check(std::array<double, 3>{1, 2, 3});
}

TEST_CASE_METHOD(Workshop, "a copy with a count moves that many elements and keeps the rest", "[device][portable]") {
    Config config = plain_config();
    config.check = GENERATE(false, true);
    start(GENERATE(Bench::real, Bench::real_in_place), config);
    constexpr std::size_t size = 600;
    Dice dice(2);
    Words lent = counting(size, 7000);
    const std::array buffers{manager->adopt(counting(size)), manager->adopt(counting(size, 2000))};
    std::array expected{lent, counting(size), counting(size, 2000)};
    const auto on = [&](std::size_t store, auto use) { store == 0 ? use(lent) : use(buffers.at(store - 1)); };
    const Buffer<Word> count = manager->allocate<Word>(1);
    for (int i = 0; i < 60; ++i) {
        const std::size_t from = dice.below(3);
        const std::size_t to = (from + 1 + dice.below(2)) % 3;
        const auto wanted = static_cast<Word>(dice.pick<std::size_t>({0, 1, size, dice.below(size)}));
        count.write()[0] = wanted - 1;
        task(Increment, GPU_ANY, inout(count)).spawn();
        for (const std::size_t store : {from, to}) {
            if (dice.one_in(2)) continue;
            on(store, [&](auto& range) { task(Increment, GPU_ANY, inout(range)).spawn(); });
            for (Word& word : expected[store]) ++word;
        }
        const Where where = dice.pick({ANY, ANY, CPU_ANY, GPU_ANY});
        on(from, [&](auto& source) {
            on(to, [&](auto& target) {
                const auto spawn = [&] { manager->create_copy(source, target, in(count)).set_cpu(where).spawn(); };
                dice.one_in(4) ? static_cast<void>(manager->record(spawn).spawn()) : spawn();
            });
        });
        std::copy_n(expected[from].begin(), wanted, expected[to].begin());
    }
    manager->wait_all();
    CHECK(bool(std::array{lent, contents(buffers[0]), contents(buffers[1])} == expected));
}

TEST_CASE_METHOD(Workshop, "a result of unknown length costs only its own bytes, and its count's") {
    start();
    const Buffer<Word> found = manager->allocate<Word>(10000);
    task(Number, GPU_ANY, overwrite(found)).spawn();
    Words result(found.size(), 9);
    manager->create_copy(found, result, in(found.slice(5000, 1))).set_cpu(CPU_ANY).spawn().wait();
    CHECK(downloaded() == (5000 + 1) * sizeof(Word));
    CHECK(Words(result.begin() + 4998, result.begin() + 5001) == Words{4998, 4999, 9});
}

TEST_CASE_METHOD(Workshop, "a copy with a count is ordered by all of its source, also where it copies none") {
    start();
    script.kernels.push_back(
        {"copy", "ppvv", [](const ScriptedCall& call) { std::copy_n(call.words(0), call.value(2), call.words(1)); }});
    Words from = counting(8);
    Words to(8);
    const int count = 2;
    const std::span rest = std::span(from).last(4);
    const Where where = GENERATE(CPU_ANY, GPU_ANY);
    Gate has_copied;
    Gate may_end;
    const auto post = [&] {
        has_copied.open();
        may_end.pass();
    };
    const HTask copy = manager->create_copy(from, to, in(count)).set_cpu(where).set_post(post).spawn();
    has_copied.pass();
    const HTask writer = task(Number, CPU_ANY, overwrite(rest)).spawn();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    CHECK_FALSE(writer.done());
    may_end.open();
    writer.wait();
    CHECK(copy.done());
    manager->wait_all();
    CHECK(to == Words{0, 1, 0, 0, 0, 0, 0, 0});
}

TEST_CASE_METHOD(Workshop, "a count that does not suit fails the copy, which leaves its target as it was") {
    start();
    const Words from = counting(4);
    Words to(4);
    const int count = GENERATE(5, -1);
    task(Increment, GPU_ANY, inout(to)).spawn();
    const HTask copy = manager->create_copy(from, to, in(count)).set_cpu(CPU_ANY).spawn();
    const std::string message = message_of<ArgumentError>([&] { copy.wait(); });
    CHECK_HOLDS(message, "task \"copy\" (CopyTest.cc:");
    CHECK_HOLDS(message, "its count is " + std::to_string(count) + ", but its ranges have 4 elements");
    CHECK(to == Words(4, 1));
    const float real = 1;
    CHECK_HOLDS(message_of<ArgumentError>([&] { manager->create_copy(from, to, in(real)).spawn(); }), "one integer");
}

TEST_CASE("a copy between unequal sizes is refused, and a program with no kernel looks for no device") {
    Script script;
    TaskManager manager(plain_config(), script.backend());
    const Words from = counting(4);
    Words to(5, 9);
    const std::string message = message_of<ArgumentError>([&] { manager.create_copy(from, to).spawn(); });
    CHECK_HOLDS(message, "task \"copy\" (CopyTest.cc:");
    CHECK_HOLDS(message, "4 elements, but its target has 5");
    CHECK(to == Words(5, 9));
    manager.create_copy(from, std::span(to).first(4)).spawn().wait();
    manager.create_copy(std::span(from).first(0), std::span(to).first(0)).spawn().wait();
    CHECK(to == Words{0, 1, 2, 3, 9});
    CHECK(manager.stats().workers.size() == 3);
}

} // namespace copy_test
