#pragma once

#include "graph/Region.h"
#include "support/Scramble.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

namespace ceria::detail {

/// Values with regions, which may overlap. It finds those that meet a region without looking at the rest.
///
/// It is a search tree by first byte, balanced by pseudo-random ranks (a treap). Each node knows the bounds of the
/// regions below it, so a search skips whole subtrees. No region may be empty.
template <class T>
class RegionIndex {
public:
    /// `number` tells the entry from others with the same first byte.
    void insert(const Region& region, std::uint64_t number, T value) {
        auto node = std::make_unique<Node>(Node{region, number, std::move(value), scramble(++insertions_)});
        insert(root_, std::move(node));
    }
    /// Erases one entry with that first byte and number, if there is any.
    void erase(const Region& region, std::uint64_t number) { erase(root_, {region.begin, number}); }

    [[nodiscard]] bool is_empty() const { return root_ == nullptr; }

    /// A value that `is_wanted`, whose region meets this one and whose number is below `limit`, or null. Which of
    /// several it finds depends on their ranks, and so on neither their addresses nor their numbers.
    template <class IsWanted>
    [[nodiscard]] const T* find(const Region& region, IsWanted is_wanted, std::uint64_t limit = UINT64_MAX) const {
        return find(root_.get(), {region, Columns::of(region), limit}, is_wanted);
    }
    template <class Visit>
    void for_each_meeting(const Region& region, Visit visit) const {
        const auto go_on = [&](const T& value) {
            visit(value);
            return false;
        };
        static_cast<void>(find(region, go_on));
    }

private:
    struct Node;
    using Tree = std::unique_ptr<Node>;
    using Key = std::pair<std::uintptr_t, std::uint64_t>;

    /// Where the rows of some rectangles lie within their one pitch. Tiles side by side have nearly the same first and
    /// last bytes, and only this tells them apart.
    struct Columns {
        std::size_t pitch = 0; ///< 0 if they have none in common, and may be anywhere.
        std::size_t begin = 0;
        std::size_t end = 0; ///< Past `pitch` if some wrap round.

        static Columns of(const Region& region) {
            if (!region.has_gaps() || region.plane_pitch % region.pitch != 0) return {};
            return {region.pitch, region.begin % region.pitch, region.begin % region.pitch + region.width};
        }
        void add(const Columns& other) {
            *this = {pitch == other.pitch ? pitch : 0, std::min(begin, other.begin), std::max(end, other.end)};
        }
        [[nodiscard]] bool avoid(const Columns& other) const {
            return pitch != 0 && pitch == other.pitch && (end <= other.begin || other.end <= begin) &&
                   end <= other.begin + pitch && other.end <= begin + pitch;
        }
    };

    struct Node {
        Region region;
        std::uint64_t number;
        T value;
        std::uint64_t rank; ///< No node below it has a higher one.
        Columns columns = Columns::of(region);
        Tree left = nullptr;
        Tree right = nullptr;
        // Of this node and all below it.
        std::uintptr_t least_begin = 0;
        std::uintptr_t greatest_end = 0;
        std::uint64_t least_number = 0;
        Columns all_columns = {};

        [[nodiscard]] Key key() const { return {region.begin, number}; }
        void update_bounds() {
            least_begin = left ? left->least_begin : region.begin;
            greatest_end = region.end();
            all_columns = columns;
            least_number = number;
            for (const Node* child : {left.get(), right.get()}) {
                if (child == nullptr) continue;
                greatest_end = std::max(greatest_end, child->greatest_end);
                least_number = std::min(least_number, child->least_number);
                all_columns.add(child->all_columns);
            }
        }
    };

    static void insert(Tree& tree, Tree node) {
        if (tree && tree->rank > node->rank) {
            Tree& side = node->key() < tree->key() ? tree->left : tree->right;
            insert(side, std::move(node));
        } else {
            split(std::move(tree), node->key(), node->left, node->right);
            tree = std::move(node);
        }
        tree->update_bounds();
    }

    /// Moves the nodes before `key` to `before`, and the others to `rest`. Both are empty at first.
    static void split(Tree tree, const Key& key, Tree& before, Tree& rest) {
        if (!tree) return;
        const bool is_before = tree->key() < key;
        if (is_before) {
            split(std::exchange(tree->right, nullptr), key, tree->right, rest);
        } else {
            split(std::exchange(tree->left, nullptr), key, before, tree->left);
        }
        tree->update_bounds();
        (is_before ? before : rest) = std::move(tree);
    }

    static Tree merge(Tree before, Tree after) {
        if (!before) return after;
        if (!after) return before;
        if (before->rank > after->rank) {
            before->right = merge(std::move(before->right), std::move(after));
            before->update_bounds();
            return before;
        }
        after->left = merge(std::move(before), std::move(after->left));
        after->update_bounds();
        return after;
    }

    static void erase(Tree& tree, const Key& key) {
        if (!tree) return;
        if (tree->key() == key) {
            tree = merge(std::move(tree->left), std::move(tree->right));
        } else {
            erase(key < tree->key() ? tree->left : tree->right, key);
            tree->update_bounds();
        }
    }

    struct Query {
        const Region& region;
        Columns columns;
        std::uint64_t limit;
    };

    template <class IsWanted>
    static const T* find(const Node* node, const Query& query, IsWanted& is_wanted) {
        const auto& [region, columns, limit] = query;
        if (node == nullptr || node->least_number >= limit || columns.avoid(node->all_columns) ||
            !region.meets({node->least_begin, node->greatest_end - node->least_begin}))
            return nullptr;
        if (node->number < limit && !columns.avoid(node->columns) && region.meets(node->region) &&
            is_wanted(node->value))
            return &node->value;
        const T* const on_left = find(node->left.get(), query, is_wanted);
        return on_left != nullptr ? on_left : find(node->right.get(), query, is_wanted);
    }

    Tree root_;
    std::uint64_t insertions_ = 0;
};

} // namespace ceria::detail
