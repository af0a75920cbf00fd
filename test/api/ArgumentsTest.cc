#include "Catch.h"
#include "ScriptedDevice.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <vector>

namespace arguments_test {

using namespace ceria;
using namespace ceria::test;

TEST_CASE("a list gives a task every kind of argument, and serves several tasks") {
    TaskManager manager(plain_config());
    const std::vector<int> input{1, 2, 3};
    std::vector<int> updated(3, 10);
    std::vector<int> written(3);
    int total = 0;
    const auto function = [](int factor, std::span<const int> from, std::span<int> update, std::span<int> write,
                             int& sum, std::span<float> scratch) {
        for (std::size_t i = 0; i < from.size(); ++i) update[i] += write[i] = factor * from[i];
        sum += static_cast<int>(scratch.size());
    };

    Arguments arguments(2, in(input));
    arguments.add(inout(updated)).add(overwrite(written)).add(reduce(total, std::plus{}, 0)).add(local<float>(7));
    CHECK(arguments.size() == 6);
    manager.create_task(function, arguments).spawn();
    TaskGroup group(manager);
    group.create_task(function, arguments).spawn();
    group.wait();
    CHECK(updated == std::vector{14, 18, 22});
    CHECK(written == std::vector{2, 4, 6});
    CHECK(total == 14);
}

TEST_CASE("a list owns its values, Buffers and reducers, also as a copy that has grown") {
    struct alignas(64) Wide {
        std::array<int, 40> numbers;
    };
    TaskManager manager(plain_config());
    auto weight = std::make_shared<int>(1);
    const std::weak_ptr<int> watched = weight;
    int total = 0;

    Arguments copy;
    {
        Wide wide{};
        wide.numbers.back() = 100;
        Arguments original(wide, short{20}, in(manager.adopt(std::vector{1, 2, 3}).slice(2, 1)));
        original.add(reduce(
            total, [weight = std::move(weight)](int old, int next) { return old + next * *weight; }, 0));
        wide.numbers.back() = 0;
        copy = original;
    }
    copy.add(4000);
    HTask task = manager.create_task([](const Wide& wide, short small, const int& element, int& sum,
                                        int last) { sum = wide.numbers.back() + small + element + last; },
                                     copy);
    copy.clear();
    CHECK(copy.empty());
    CHECK_FALSE(watched.expired());
    task.spawn().wait();
    CHECK(total == 4123);
}

TEST_CASE("a list may be empty or long, and is checked as other arguments are") {
    TaskManager manager(plain_config());
    bool has_run = false;
    manager.create_task([&] { has_run = true; }, Arguments()).spawn().wait();
    CHECK(has_run);

    std::vector<int> cells(100);
    Arguments many;
    for (int& cell : cells) many.add(inout(cell));
    const auto mark_each = [](SchedTask& self) {
        for (std::size_t i = 0; i < 100; ++i) self.get_output<int>(i)[0] = 1;
    };
    manager.create_task(mark_each, many).spawn().wait();
    CHECK(std::ranges::count(cells, 1) == 100);

    CHECK_HOLDS(message_of<ArgumentError>([&] { manager.create_task([](int) {}, Arguments(2.5)).spawn(); }), "is 2.5");
}

} // namespace arguments_test
