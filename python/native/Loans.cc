#include "Loans.h"

#include <ceria/detail/Foreign.h>

#include <algorithm>

namespace ceria::python {

void Loans::end_some() {
    if (loans_.size() >= next_full_look_) return end_all_due();
    List ended;
    while (!loans_.empty() && detail::Foreign::has_let_go(loans_.front().task))
        ended.splice(ended.end(), loans_, loans_.begin());
}

void Loans::end_all_due() {
    List ended;
    for (auto next = loans_.begin(); next != loans_.end();) {
        const auto loan = next++;
        if (detail::Foreign::has_let_go(loan->task)) ended.splice(ended.end(), loans_, loan);
    }
    next_full_look_ = std::max(few, 2 * loans_.size());
}

void Loans::cancel_tasks() const {
    for (const Loan& loan : loans_) loan.task.cancel();
}

} // namespace ceria::python
