// Types with `data()` and `size()`, in the styles of the libraries that make views.

#include "Catch.h"

#include <ceria/ceria.h>

#include <boost/iterator/iterator_facade.hpp>
#include <boost/multi_array.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace view_test {

using namespace ceria;
using namespace ceria::test;

namespace {

struct Plain {
    [[nodiscard]] int* data() const { return first; }
    [[nodiscard]] int size() const { return count; }

    int* first;
    int count;
};

struct Indexed : Plain {
    int& operator[](int i) const { return first[(i - base) * step]; }

    int step;
    int base = 0;
};

struct CopiedIfConst : Plain {
    int operator[](int i) const { return first[i * step]; }
    int& operator[](int i) { return first[i * step]; }

    int step;
};

struct ColumnsCopiedIfConst : Plain {
    [[nodiscard]] int rows() const { return 2; }
    [[nodiscard]] int cols() const { return count / 2; }
    int operator()(int row, int col) const { return first[col * ld + row]; }
    int& operator()(int row, int col) { return first[col * ld + row]; }

    int ld;
};

/// Its elements move when they could be written.
struct CopyOnWrite : Plain {
    int operator[](int i) const { return first[i]; }
    int& operator[](int i) { return (first = own)[i]; }

    int* own;
};

struct Polynomial : Plain {
    int operator()(double x) const { return static_cast<int>(first[0] + x * first[1]); }
};

struct Iterated : Plain {
    struct Iterator : boost::iterator_facade<Iterator, int, boost::forward_traversal_tag> {
        Iterator(const Iterated* view, int index) : view(view), index(index) {}
        [[nodiscard]] int& dereference() const { return view->first[view->places.at(index)]; }
        [[nodiscard]] bool equal(const Iterator& other) const { return index == other.index; }
        void increment() { ++index; }

        const Iterated* view;
        int index;
    };
    [[nodiscard]] Iterator begin() const { return {this, 0}; }
    [[nodiscard]] Iterator end() const { return {this, count}; }

    std::vector<int> places;
};

struct Columns : Plain {
    [[nodiscard]] int rows() const { return height; }
    [[nodiscard]] int cols() const { return count / height; }
    int& operator()(int row, int col) const { return first[col * ld + row]; }

    int height;
    int ld;
};

struct Picture : Plain {
    [[nodiscard]] int height() const { return lines; }
    [[nodiscard]] int stride() const { return pitch; }

    int lines;
    int pitch;
};

struct WithStride : Plain {
    int stride;
};

struct Called : Plain {
    int& operator()(std::ptrdiff_t index) const { return first[index * step]; }

    int step;
};

struct Flagged : Plain {
    [[nodiscard]] bool isContinuous() const { return is_whole; }

    bool is_whole;
};

struct Extents : Plain {
    static constexpr std::size_t rank() { return 3; }
    [[nodiscard]] int extent(std::size_t d) const { return extents.at(d); }
    [[nodiscard]] int stride(std::size_t d) const { return steps.at(d); }

    std::array<int, 3> extents;
    std::array<int, 3> steps;
};

struct Shaped : Plain {
    [[nodiscard]] const std::vector<int>& shape() const { return extents; }
    [[nodiscard]] const std::vector<int>& strides() const { return steps; }
    [[nodiscard]] int data_offset() const { return offset; }

    std::vector<int> extents;
    std::vector<int> steps;
    int offset = 0;
};

struct ShapedInBytes : Shaped {
    [[nodiscard]] static int itemsize() { return sizeof(int); }
};

struct Views {
    /// The first index and the count of the elements that a view names.
    template <class View>
    std::pair<std::ptrdiff_t, std::size_t> named(View view) {
        const detail::Argument argument = inout(view);
        return {static_cast<const int*>(argument.data) - memory.data(), argument.count};
    }
    template <class View>
    bool names(View view, std::ptrdiff_t first, std::size_t count) {
        return named(std::move(view)) == std::pair(first, count);
    }
    Plain at(std::size_t first, int count) { return {&memory.at(first), count}; }

    std::array<int, 64> memory{};
};

} // namespace

TEST_CASE_METHOD(Views, "a view with no gaps names its elements, in whatever order it visits them") {
    CHECK(names(at(3, 5), 3, 5));
    CHECK(names(Indexed{at(3, 5), 1}, 3, 5));
    CHECK(names(Indexed{at(3, 5), 1, 1}, 3, 5));
    CHECK(names(Indexed{at(3, 1), 7}, 3, 1));
    CHECK(named<const ColumnsCopiedIfConst>({at(0, 8), 2}).second == 8);
    CopyOnWrite shared{at(0, 4), &memory.at(8)};
    CHECK(static_cast<detail::Argument>(inout(std::as_const(shared))).data == shared.own);
    CHECK(names(Polynomial{at(3, 2)}, 3, 2));
    CHECK(names<const CopiedIfConst>({at(3, 5), 1}, 3, 5));
    CHECK(names(Iterated{at(3, 4), {2, 3, 0, 1}}, 3, 4));
    CHECK(names(Columns{at(0, 8), 2, 2}, 0, 8));
    CHECK(names(Picture{at(0, 12), 3, 4}, 0, 12));
    CHECK(names(Picture{at(0, 12), 3, 16}, 0, 12));
    CHECK(names(WithStride{at(0, 4), 1}, 0, 4));
    CHECK(names(Called{at(0, 4), 1}, 0, 4));
    CHECK(names(Flagged{at(0, 12), true}, 0, 12));
    CHECK(names(Extents{at(1, 24), {2, 3, 4}, {12, 4, 1}}, 1, 24));
    CHECK(names(Extents{at(1, 24), {2, 3, 4}, {4, 8, 1}}, 1, 24));
    CHECK(names(Extents{at(1, 6), {2, 1, 3}, {3, 99, 1}}, 1, 6));
    CHECK(names(Extents{at(1, 0), {2, 0, 3}, {9, 9, 9}}, 1, 0));
    CHECK(names(Shaped{at(0, 4), {1, 4}, {0, 1}, 8}, 8, 4));
    CHECK(names(ShapedInBytes{{at(0, 6), {2, 3}, {12, 4}}}, 0, 6));
    // Its size counts the padding of its rows.
    CHECK(names(Shaped{at(0, 8), {2, 3}, {4, 1}}, 0, 8));
}

TEST_CASE_METHOD(Views, "a view that has gaps, repeats elements or runs backwards is refused") {
    CHECK_THROWS_AS(named(Indexed{at(3, 2), 2}), UsageError);
    CHECK_THROWS_AS(named(Indexed{at(9, 5), -1}), UsageError);
    CHECK_THROWS_AS(named(Indexed{at(9, 5), 0}), UsageError);
    CHECK_THROWS_AS(named<const CopiedIfConst>({at(3, 5), 2}), UsageError);
    CHECK_THROWS_AS(named<const ColumnsCopiedIfConst>({at(0, 8), 4}), UsageError);
    CHECK_THROWS_AS(named(Iterated{at(3, 4), {0, 1, 9, 3}}), UsageError);
    CHECK_THROWS_AS(named(Iterated{at(3, 3), {0, 0, 0}}), UsageError);
    CHECK_THROWS_AS(named(Columns{at(0, 8), 2, 4}), UsageError);
    CHECK_THROWS_AS(named(Picture{at(0, 12), 3, 5}), UsageError);
    CHECK_THROWS_AS(named(WithStride{at(0, 4), 3}), UsageError);
    CHECK_THROWS_AS(named(Called{at(0, 4), 3}), UsageError);
    CHECK_THROWS_AS(named(Flagged{at(0, 12), false}), UsageError);
    CHECK_THROWS_AS(named(Extents{at(0, 24), {2, 3, 4}, {15, 5, 1}}), UsageError);
    CHECK_THROWS_AS(named(Extents{at(0, 9), {3, 3, 1}, {2, 2, 1}}), UsageError);
    CHECK_THROWS_AS(named(Shaped{at(0, 6), {2, 3}, {0, 1}}), UsageError);
    CHECK_THROWS_AS(named(Shaped{at(8, 6), {2, 3}, {-3, 1}}), UsageError);
    CHECK_THROWS_AS(named(Shaped{at(0, 4), {4}, {4}}), UsageError);
    CHECK_THROWS_AS(named(ShapedInBytes{{at(0, 4), {4}, {8}}}), UsageError);
}

TEST_CASE_METHOD(Views, "every way to name a range refuses a view with gaps") {
    TaskManager manager;
    Indexed evens{at(0, 4), 2};
    HTask task = manager.create_task(0);
    task.cancel();
    const std::string message = message_of<UsageError>([&] { in(std::as_const(evens)); });
    CHECK_HOLDS(message, "Indexed are not adjacent");
    CHECK_HOLDS(message, "tile()");
    CHECK_THROWS_AS(overwrite(evens), UsageError);
    CHECK_THROWS_AS(reduce(evens, std::plus<>(), 0), UsageError);
    CHECK_THROWS_AS(task.set_inData(0, evens), UsageError);
    CHECK_THROWS_AS(task.set_outData(0, evens), UsageError);
    CHECK_THROWS_AS(tile(evens, 2, 0, 0, 1, 1), UsageError);
    CHECK_THROWS_AS(manager.adopt(evens), UsageError);
    CHECK_THROWS_AS(manager.adopt(Indexed(evens)), UsageError);
}

TEST_CASE("a multi_array stands for all its elements, though its size is that of one dimension") {
    boost::multi_array<int, 2> grid(boost::extents[3][5]);
    TaskManager manager;
    manager.create_task([](std::span<int> x) { std::ranges::fill(x, 7); }, overwrite(grid)).spawn().wait();
    CHECK(std::count(grid.data(), grid.data() + grid.num_elements(), 7) == 15);
}

} // namespace view_test
