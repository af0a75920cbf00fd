#include "Catch.h"

#include <ceria/ceria.h>

#include <Eigen/Core>
#include <unsupported/Eigen/CXX11/Tensor>

#include <cstddef>
#include <span>

namespace eigen_test {

using namespace ceria;

namespace {

using ByColumns = Eigen::MatrixXd;
using ByRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Whether a task that adds one through a view changes what Eigen itself would. `cut` makes the view of a matrix.
template <class Matrix, class Cut>
bool is_named_exactly(Cut cut) {
    Matrix matrix = Matrix::Zero(4, 6);
    Matrix expected = matrix;
    cut(expected).array() += 1;
    auto&& view = cut(matrix);
    TaskManager manager({.cpu_workers = 1});
    const auto increment = [](std::span<double> all) {
        for (double& x : all) ++x;
    };
    manager.create_task(increment, inout(view)).spawn().wait();
    return matrix == expected;
}

template <class View>
void name(View view) {
    in(view);
}

} // namespace

TEST_CASE("whole Eigen matrices, and their parts that have no gaps, are named exactly") {
    CHECK(is_named_exactly<ByColumns>([](auto& m) -> auto& { return m; }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return m.transpose(); }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return m.col(2); }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return m.block(0, 1, 4, 3); }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return m.block(1, 1, 2, 1); }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return m.block(1, 1, 0, 3); }));
    CHECK(is_named_exactly<ByColumns>([](auto& m) { return Eigen::Ref<ByColumns>(m.rightCols(2)); }));
    CHECK(is_named_exactly<ByRows>([](auto& m) -> auto& { return m; }));
    CHECK(is_named_exactly<ByRows>([](auto& m) { return m.row(2); }));
    CHECK(is_named_exactly<ByRows>([](auto& m) { return m.block(1, 2, 1, 3); }));

    const Eigen::Matrix3f fixed = Eigen::Matrix3f::Zero();
    const Eigen::Tensor<float, 3> tensor(2, 3, 4);
    CHECK(in(fixed).count == 9);
    CHECK(in(tensor).count == 24);
}

TEST_CASE("an Eigen view with gaps is refused") {
    ByColumns columns = ByColumns::Zero(4, 6);
    ByRows rows = ByRows::Zero(4, 6);
    CHECK_THROWS_AS(name(columns.block(1, 1, 2, 2)), UsageError);
    CHECK_THROWS_AS(name(columns.block(1, 1, 1, 2)), UsageError);
    CHECK_THROWS_AS(name(columns.row(1)), UsageError);
    CHECK_THROWS_AS(name(columns.diagonal()), UsageError);
    CHECK_THROWS_AS(name(columns.topRows(3).transpose()), UsageError);
    CHECK_THROWS_AS(name(Eigen::Ref<const ByColumns>(columns.topRows(2))), UsageError);
    CHECK_THROWS_AS(name(rows.col(1)), UsageError);
    CHECK_THROWS_AS(name(rows.leftCols(5)), UsageError);
    CHECK_THROWS_AS(name(Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<2>>(rows.data(), 4)), UsageError);
    CHECK_THROWS_AS(name(Eigen::Map<ByColumns, 0, Eigen::OuterStride<>>(rows.data(), 2, 2, 3)), UsageError);
}

TEST_CASE("a tile with rows and columns swapped names a block of a column-major matrix") {
    ByColumns matrix = ByColumns::Zero(4, 6);
    ByColumns expected = matrix;
    expected.block(1, 2, 2, 3) << 0, 1, 2, 10, 11, 12;
    const auto number = [](Tile<double> block) {
        for (std::size_t col = 0; col < block.rows(); ++col) {
            for (std::size_t row = 0; row < block.cols(); ++row) block(col, row) = static_cast<double>(10 * row + col);
        }
    };
    TaskManager manager({.cpu_workers = 1});
    manager.create_task(number, inout(tile(matrix, matrix.outerStride(), 2, 1, 3, 2))).spawn().wait();
    CHECK(matrix == expected);
}

} // namespace eigen_test
