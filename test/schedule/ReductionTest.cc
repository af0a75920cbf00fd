#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <atomic>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>

namespace reduction_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Put = 10 };

struct Text {
    std::string letters;
};

Text join(Text left, const Text& right) {
    left.letters += right.letters;
    return left;
}

template <class T, class Op>
void check_fold(const char* type, Op op, T identity, const std::vector<T>& values) {
    CAPTURE(type);
    TaskManager manager({.zero_copy = false});
    register_kernel(manager, Put, "kernel void put(T value, global T* copy) { *copy = value; }", "put",
                    std::string("-DT=") + type);
    T result = values.front();
    T expected = values.front();
    for (const T value : values) {
        manager.create_task(Put, value, reduce(result, op, identity)).no_NDrange().spawn();
        expected = static_cast<T>(op(expected, value));
    }
    manager.wait_all();
    CHECK(result == expected);
    CHECK(manager.stats().bytes_uploaded >= sizeof(T));
}

} // namespace

TEST_CASE_METHOD(Workshop, "reductions run side by side, and fold in spawn order whatever ends first") {
    start();
    Text text{">"};
    Gate second_has_run;
    const auto first = [&](Text& copy) {
        second_has_run.pass();
        copy.letters += "a";
    };
    const auto second = [&](Text& copy) {
        copy.letters += "b";
        second_has_run.open();
    };
    manager->create_task(first, reduce(text, join, Text{})).spawn();
    manager->create_task(second, reduce(text, join, Text{})).spawn().wait();
    CHECK(text.letters == ">ab");
}

TEST_CASE("blocks fold in their order, so a sum is the same on any number of workers") {
    std::vector<float> values(1 << 20);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = 1 / static_cast<float>(i % 1000 + 1);
    const auto on = [&](unsigned workers) {
        TaskManager manager({.cpu_workers = workers});
        float sum = 0;
        Text order;
        const auto add = [](Block block, std::span<const float> x, float& copy, Text& trail) {
            for (std::size_t i = block.begin(); i < block.end(); ++i) copy += x[i];
            trail.letters += std::to_string(block.begin()) + " ";
        };
        manager.create_task(add, in(values), reduce(sum, std::plus{}, 0), reduce(order, join, Text{}))
            .NDrange({values.size()})
            .spawn()
            .wait();
        CHECK(order.letters.starts_with("0 4096 8192 "));
        return sum;
    };
    const float alone = on(1);
    CHECK(std::abs(alone - std::accumulate(values.begin(), values.end(), 0.0)) < 1);
    CHECK(on(5) == alone);
}

TEST_CASE_METHOD(Workshop, "reducing tasks fuse, and their sum stays on the device", "[device][portable]") {
    const Bench bench = GENERATE(Bench::scripted, Bench::real);
    start(bench);
    const Words x = counting(4000);
    const Buffer<Word> sum = manager->adopt(Words{1, 2, 3, 4});
    Gate gate;
    const HTask opening = manager->create_task([&] { gate.pass(); }).spawn();
    for (std::size_t i = 0; i < x.size(); i += 4)
        task(Add, GPU_ANY, in(&x[i], 4), reduce(sum, std::plus{}, 0)).wait_for(opening).spawn();
    task(Increment, GPU_ANY, inout(sum)).spawn();
    gate.open();
    manager->wait_all();
    CHECK(downloaded() == 0);
    CHECK(manager->stats().launches < 20);
    CHECK(contents(sum) == Words{1998002, 1999003, 2000004, 2001005});
}

TEST_CASE_METHOD(Workshop, "any operator works with a kernel, also between CPU tasks and on a tile",
                 "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    Words matrix(6, 9);
    const auto append_digit = [](Word old, Word digit) { return 10 * old + digit; };
    const Words digits = counting(7, 1);
    for (std::size_t i = 0; i < 4; ++i) {
        const auto corner = tile(matrix, 3, 0, 1, 2, 2);
        if (i == 3) task(Add, GPU_ANY, in(digits.data(), 4), reduce(corner, std::plus{}, 0)).spawn();
        task(Add, i == 1 ? CPU_ANY : GPU_ANY, in(&digits[i], 4), reduce(corner, append_digit, 0)).spawn();
    }
    manager->wait_all();
    CHECK(matrix == Words{9, 91244, 92365, 9, 93486, 94607});
}

TEST_CASE("sum, min and max on a device give what the host's operators do", "[device][portable]") {
    check_fold<float>("float", std::plus{}, 0, {1e8F, 1, -1e8F, 0.1F, 3, -1e8F, 0.5F});
    check_fold<float>("float", std::ranges::min, INFINITY, {3, NAN, -2, 5});
    check_fold<std::int8_t>("char", std::ranges::max, INT8_MIN, {-5, -100, 4, -3});
    check_fold<std::uint64_t>("ulong", std::plus{}, 0, {UINT64_MAX, 5, std::uint64_t{1} << 40U});
}

TEST_CASE("an identity of any size reaches a kernel", "[device][portable]") {
    using Triple = std::array<int, 3>;
    TaskManager manager({.zero_copy = GENERATE(true, false)});
    register_kernel(manager, Put, "kernel void put(int i, global int* copy) { copy[i] *= 2; }", "put");
    std::vector<Triple> products{{1, 1, 1}, {1, 1, 1}};
    const auto multiply = [](Triple a, Triple b) { return Triple{a[0] * b[0], a[1] * b[1], a[2] * b[2]}; };
    for (const int i : {0, 5})
        manager.create_task(Put, i, reduce(products, multiply, Triple{1, 2, 3})).no_NDrange().spawn();
    manager.wait_all();
    CHECK(products == std::vector<Triple>{{2, 4, 9}, {1, 4, 18}});
}

TEST_CASE_METHOD(Workshop, "a failed reduction marks the result, and the others still run") {
    start();
    Word sum = 0;
    Word seen = 7;
    const Word one = 1;
    manager->create_task([](Word&) { throw std::domain_error("planned"); }, reduce(sum, std::plus{}, 0)).spawn();
    const HTask other = task(Add, GPU_ANY, in(one), reduce(sum, std::plus{}, 0)).spawn();
    const HTask reader = task(Assign, ANY, in(sum), overwrite(seen)).spawn();
    CHECK_THROWS_AS(manager->wait_all(), std::domain_error);
    CHECK_NOTHROW(other.wait());
    CHECK_THROWS_AS(reader.wait(), Skipped);
    CHECK(seen == 7);

    const auto throwing = [](Word, Word) -> Word { throw std::range_error("in the operator"); };
    CHECK_THROWS_AS(task(Add, GPU_ANY, in(one), reduce(sum, throwing, 0)).spawn().wait(), std::range_error);
}

TEST_CASE_METHOD(Workshop, "a reduction that overlaps another argument, or whose identity does not fit, is refused") {
    start();
    Words x(4);
    CHECK_HOLDS(message_of<ArgumentError>([&] { task(Add, ANY, in(x), reduce(x, std::plus{}, 0)).spawn(); }),
                "reduction");
    CHECK_HOLDS(message_of<ArgumentError>([&] { reduce(x, std::ranges::min, -1); }), "identity is -1");
}

TEST_CASE_METHOD(Workshop, "a reduction starts before an earlier one, and its other outputs are used before it folds") {
    start();
    const Where where = GENERATE(values<Where>({CPU_ANY, GPU_ANY}));
    Text text{">"};
    Word input = 0;
    Word middle = 0;
    Word next = 0;
    Gate gate;
    std::atomic<bool> has_come_through = false;
    manager->create_task([&](Word&) { gate.pass(); }, inout(input)).set_cpu(IO_ANY).spawn();
    manager->create_task([](Word, Text& copy) { copy.letters = "a"; }, in(input), reduce(text, join, Text{})).spawn();
    const auto second = [](Word& out, Text& copy) { out = 5, copy.letters = "b"; };
    const HTask reducer = manager->create_task(second, overwrite(middle), reduce(text, join, Text{})).spawn();
    task(Assign, where, in(middle), overwrite(next)).spawn();
    task(Increment, where, inout(next)).spawn();
    const HTask last = manager->create_task([&](Word word) { has_come_through = word == 6; }, in(next)).spawn();
    std::string seen_by_waiter;
    std::string seen_by_post;
    manager->create_task([&] { seen_by_waiter = text.letters; }).wait_for(reducer).spawn();
    manager->create_task([](Word) {}, in(next)).set_post([&] { seen_by_post = text.letters; }).spawn();

    CHECK(eventually([&] { return has_come_through.load(); }));
    CHECK_FALSE(reducer.done());
    CHECK_FALSE(last.done());
    gate.open();
    manager->wait_all();
    CHECK(seen_by_waiter == ">ab");
    CHECK(seen_by_post == ">ab");
}

TEST_CASE_METHOD(Workshop, "an operator that throws late does not mark what later tasks have written") {
    start();
    Word sum = 0;
    Word other = 0;
    Word seen = 0;
    Gate gate;
    const auto throwing = [](Word, Word) -> Word { throw std::range_error("in the operator"); };
    manager->create_task([&](Word&) { gate.pass(); }, reduce(sum, std::plus{}, 0)).set_cpu(IO_ANY).spawn();
    manager->create_task([](Word& out, Word&) { out = 1; }, overwrite(other), reduce(sum, throwing, 0)).spawn();
    manager->create_task([&](Word& out) { out = 2, gate.open(); }, overwrite(other)).spawn();
    const HTask reader = task(Assign, CPU_ANY, in(other), overwrite(seen)).set_post([] {}).spawn();
    CHECK_THROWS_AS(manager->wait_all(), std::range_error);
    CHECK_NOTHROW(reader.wait());
    CHECK(seen == 2);
}

TEST_CASE_METHOD(Workshop, "a wavefront that reduces takes a launch for each diagonal, and one for its folds") {
    constexpr std::size_t side = 12;
    start();
    script.kernels.push_back({"cell", "pppp", [](const ScriptedCall& call) {
                                  *call.words(3) = *call.words(2) = std::max(*call.words(0), *call.words(1)) + 1;
                              }});
    manager->gpu_register_source(Put, "", "cell");
    manager->warm_up();
    const Buffer<Word> cells = manager->adopt(Words((side + 1) * (side + 1)));
    const Buffer<Word> sum = manager->adopt(Words{0});
    const auto cell = [&](std::size_t i, std::size_t j) { return cells.slice(i * (side + 1) + j, 1); };
    const auto sweep = [&] {
        Gate gate;
        manager->create_task([&](std::span<const Word>) { gate.pass(); }, inout(cells)).spawn();
        for (std::size_t i = 1; i <= side; ++i) {
            for (std::size_t j = 1; j <= side; ++j) {
                manager
                    ->create_task(Put, in(cell(i - 1, j)), in(cell(i, j - 1)), overwrite(cell(i, j)),
                                  reduce(sum, std::plus{}, 0))
                    .no_NDrange()
                    .spawn();
            }
        }
        const std::uint64_t before = manager->stats().launches;
        gate.open();
        manager->wait_all();
        return manager->stats().launches - before;
    };
    sweep(); // The fold's kernel is built.
    CHECK(sweep() <= 2 * side);
    CHECK(contents(sum) == Words{2 * side * side * side});
}

TEST_CASE("a large split reduction keeps a few copies, and still folds them in order") {
    /// Counts its instances.
    struct Digits {
        Digits(std::uint64_t value, std::atomic<long>& alive) : value(value), alive(&alive) { ++alive; }
        Digits(const Digits& other) : Digits(other.value, *other.alive) {}
        Digits& operator=(const Digits&) = default;
        ~Digits() { --*alive; }
        std::uint64_t value;
        std::atomic<long>* alive;
    };
    constexpr long size = 20'000;
    const unsigned workers = GENERATE(1, 3);
    const bool has_children = GENERATE(false, true);
    std::atomic<long> alive = 0;
    std::atomic<long> at_last_block = 0;
    std::vector<Digits> result(size, {1, alive});
    TaskManager manager(plain_config(workers));
    const auto append = [](Digits old, const Digits& next) { return old.value = 31 * old.value + next.value, old; };
    const auto write = [&](Block block, std::span<Digits> copy) {
        if (block.begin() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
        if (block.begin() == 63) at_last_block = alive.load();
        const auto set = [block](Digits& own) { own.value = block.begin(); };
        if (has_children && block.begin() == 40) {
            manager.create_task(set, inout(copy.back())).spawn();
        } else {
            set(copy.back());
        }
    };
    for (int i = 0; i < 2; ++i)
        manager.create_task(write, reduce(result, append, Digits(0, alive))).NDrange({64}).spawn();
    manager.wait_all();

    std::uint64_t expected = 1;
    for (std::uint64_t block = 0; block < 128; ++block) expected = 31 * expected + block % 64;
    CHECK(result.back().value == expected);
    CHECK(alive == size);
    if (!has_children) CHECK(at_last_block < (2 + 2 * workers) * size);
}

TEST_CASE("a block that throws frees the workers that wait for its fold") {
    TaskManager manager(plain_config(3));
    Words sums(1 << 18);
    const auto fail_first = [](Block block, std::span<Word>) {
        if (block.begin() != 0) return;
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        throw std::domain_error("planned");
    };
    CHECK_THROWS_AS(manager.create_task(fail_first, reduce(sums, std::plus{}, 0)).NDrange({64}).spawn().wait(),
                    std::domain_error);
}

TEST_CASE_METHOD(Workshop, "reductions of unknown cost that wait for a late one leave it a place") {
    script.devices = GENERATE(1, 2);
    start();
    const std::size_t size = GENERATE(4, 100'000);
    manager->gpu_register_source(Put, "", "add");
    manager->register_task(Put, [](Block block, std::span<const Word> x, std::span<Word> sum) {
        for (std::size_t i = block.begin(); i < block.end(); ++i) sum[i] += x[i];
    });
    manager->warm_up();
    Words late(size, 1);
    const Words ready(size, 1);
    Words sums(size);
    Gate gate;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(late)).set_cpu(IO_ANY).spawn();
    for (int i = 0; i < 40; ++i)
        manager->create_task(Put, in(i == 0 ? late : ready), reduce(sums, std::plus{}, 0)).NDrange({size}).spawn();
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(sums == Words(size, 40));
}

TEST_CASE_METHOD(Workshop, "reductions do not run ahead of a slow one without bound") {
    start();
    Words histogram(8U << 20U);
    std::atomic<int> started = 0;
    Gate gate;
    const auto count = [&](int index, std::span<Word> copy) {
        ++started;
        if (index == 0) gate.pass();
        ++copy[7];
    };
    for (int i = 0; i < 8; ++i) manager->create_task(count, i, reduce(histogram, std::plus{}, 0)).spawn();
    REQUIRE(eventually([&] { return started >= 5; }));
    manager->create_task([] {}).spawn().wait();
    CHECK(started == 5);
    gate.open();
    manager->wait_all();
    CHECK(histogram[7] == 8);
}

} // namespace reduction_test
