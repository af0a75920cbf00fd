// The example's conjugate gradients under `spawn_while`, against a loop by hand with cuSPARSE and cuBLAS.

#include "Workloads.h"
#include "common/CardArray.h"
#include "cuda/Card.h"
#include "problems/Gradients.h"

#include <cusparse.h>
#include <fmt/core.h>

#include <algorithm>

namespace bench {
namespace {

void check_cusparse(cusparseStatus_t status, const char* call) {
    if (status != CUSPARSE_STATUS_SUCCESS)
        throw std::runtime_error(fmt::format("{} failed: {}", call, cusparseGetErrorString(status)));
}

/// It waits for the card twice in an iteration: for the length of the step, and for the residual that would end it.
class OnCuSparse final : public Problem {
public:
    OnCuSparse(ceria::TaskManager& manager, const Gradients& job) : card_(manager), job_(job) {
        const conjugate_gradient::Matrix& matrix = job.matrix;
        std::vector<double> inverse(matrix.rows());
        std::ranges::transform(matrix.diagonal, inverse.begin(), [](double entry) { return 1 / entry; });
        put(starts_.data(), matrix.starts);
        put(columns_.data(), matrix.columns);
        put(values_.data(), matrix.values);
        put(inverse_diagonal_.data(), inverse);

        cusparseHandle_t handle = nullptr;
        check_cusparse(cusparseCreate(&handle), "cusparseCreate");
        sparse_.reset(handle);
        check_cusparse(cusparseSetStream(handle, card_.stream()), "cusparseSetStream");
        cusparseSpMatDescr_t a = nullptr;
        check_cusparse(cusparseCreateCsr(&a, rows_, rows_, std::ssize(matrix.values), starts_.data(), columns_.data(),
                                         values_.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F),
                       "cusparseCreateCsr");
        a_.reset(a, cusparseDestroySpMat);
        p_as_vector_ = as_vector(p_);
        q_as_vector_ = as_vector(q_);
        std::size_t bytes = 0;
        check_cusparse(with_product(cusparseSpMV_bufferSize, &bytes), "cusparseSpMV_bufferSize");
        check_cusparse(with_product(cusparseSpMV_preprocess, workspace_.at_least(bytes + 1)),
                       "cusparseSpMV_preprocess");
    }

    void reset() override {
        const std::vector<double> zeros(rows_);
        put(x_.data(), zeros);
        put(p_.data(), zeros);
        put(r(), job_.b);
        precondition();
        turn(0);
        iterate(1);
    }

    [[nodiscard]] bool solved() const override {
        std::vector<double> x(rows_);
        card_.download(std::span(x), x_.data());
        card_.wait();
        return job_.ends_as(x);
    }

    Contender contender() {
        return {"cuSPARSE and cuBLAS", this, job_.iterations - 1.0, [this] { iterate(job_.iterations - 1); }};
    }

private:
    static constexpr double one = 1;
    static constexpr double zero = 0;

    template <class T>
    void put(T* to, const std::vector<T>& from) const {
        card_.copy(to, from.data(), from.size() * sizeof(T), cudaMemcpyHostToDevice);
        card_.wait();
    }

    [[nodiscard]] std::shared_ptr<cusparseDnVecDescr> as_vector(const example::CardArray<double>& array) const {
        cusparseDnVecDescr_t vector = nullptr;
        check_cusparse(cusparseCreateDnVec(&vector, rows_, array.data(), CUDA_R_64F), "cusparseCreateDnVec");
        return {vector, cusparseDestroyDnVec};
    }

    /// Calls one of the functions for q = A p, which differ in their last argument.
    template <class Function, class Last>
    cusparseStatus_t with_product(Function function, Last* last) const {
        return function(sparse_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a_.get(), p_as_vector_.get(), &zero,
                        q_as_vector_.get(), CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last);
    }

    [[nodiscard]] double* r() const { return r_and_z_.data(); }
    [[nodiscard]] double* z() const { return r_and_z_.data() + rows_; }

    /// Sets z from r, and brings r · r and r · z to the host.
    void precondition() {
        ceria::check_cublas(
            cublasDdgmm(blas_, CUBLAS_SIDE_LEFT, rows_, 1, r(), rows_, inverse_diagonal_.data(), 1, z(), rows_),
            "cublasDdgmm");
        ceria::check_cublas(cublasDgemv(blas_, CUBLAS_OP_T, rows_, 2, &one, r(), rows_, r(), 1, &zero, sums_.data(), 1),
                            "cublasDgemv");
        card_.download(std::span(rr_and_rz_), sums_.data());
        card_.wait();
    }

    void turn(double beta) {
        ceria::check_cublas(cublasDgeam(blas_, CUBLAS_OP_N, CUBLAS_OP_N, rows_, 1, &beta, p_.data(), rows_, &one, z(),
                                        rows_, p_.data(), rows_),
                            "cublasDgeam");
    }

    void add(double factor, const double* from, double* to) {
        ceria::check_cublas(cublasDaxpy(blas_, rows_, &factor, from, 1, to, 1), "cublasDaxpy");
    }

    void iterate(std::uint32_t most) {
        for (; most != 0 && rr_and_rz_[0] > 0; --most) {
            const double rz = rr_and_rz_[1];
            double pq = 0;
            check_cusparse(with_product(cusparseSpMV, workspace_.data()), "cusparseSpMV");
            ceria::check_cublas(cublasDdot(blas_, rows_, p_.data(), 1, q_.data(), 1, &pq), "cublasDdot");
            add(rz / pq, p_.data(), x_.data());
            add(-rz / pq, q_.data(), r());
            precondition();
            turn(rr_and_rz_[1] / rz);
        }
        card_.wait();
    }

    Card card_;
    const Gradients& job_;
    int rows_ = static_cast<int>(job_.matrix.rows());
    example::CardArray<std::uint32_t> starts_{job_.matrix.starts.size()};
    example::CardArray<std::uint32_t> columns_{job_.matrix.columns.size()};
    example::CardArray<double> values_{job_.matrix.values.size()};
    example::CardArray<double> inverse_diagonal_{job_.matrix.rows()};
    example::CardArray<double> x_{job_.matrix.rows()};
    example::CardArray<double> p_{job_.matrix.rows()};
    example::CardArray<double> q_{job_.matrix.rows()};
    example::CardArray<double> r_and_z_{2 * job_.matrix.rows()}; ///< The columns of one matrix, for both sums at once.
    example::CardArray<double> sums_{2};
    example::CardArray<std::byte> workspace_;
    std::pmr::vector<double> rr_and_rz_ = std::pmr::vector<double>(2, &card_);

    ceria::CudaStream::Kept handles_;
    cublasHandle_t blas_ = ceria::cublas({.stream = card_.stream(), .kept = &handles_});
    Owned<cusparseHandle_t, cusparseStatus_t> sparse_{nullptr, cusparseDestroy};
    std::shared_ptr<cusparseSpMatDescr> a_;
    std::shared_ptr<cusparseDnVecDescr> p_as_vector_;
    std::shared_ptr<cusparseDnVecDescr> q_as_vector_;
};

} // namespace

extern "C" void cuda_cg(const Settings& settings, Rows& rows) {
    ceria::TaskManager manager;
    conjugate_gradient::register_commands(manager);
    for (const auto& [side, goal] : {std::pair(settings.size(100, 30), 0.5), std::pair(settings.size(1000, 60), 1.0)}) {
        const Gradients job(side, settings.size(100, 6));
        const std::size_t blocks = settings.size(64, 5);
        GradientsOnCeria ours(manager, job, blocks, conjugate_gradient::Pace::looped);
        OnCuSparse theirs(manager, job);
        const std::vector contenders{ours.contender("Ceria, spawn_while"), theirs.contender()};
        Row& row = rows.emplace_back(
            Row{fmt::format("Conjugate gradients on {} unknowns, in {} unequal blocks", job.b.size(), blocks),
                manager.devices().front().name, "us an iteration", race(contenders, settings.repeats, microseconds)});
        row.want_at_most(contenders[0].name, goal, contenders[1].name);
    }
}

} // namespace bench
