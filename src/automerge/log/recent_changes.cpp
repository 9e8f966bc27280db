#include "automerge/log/recent_changes.h"

#include "automerge/format/change_table.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// A hash that is not there costs a look at every page, as each orphan has to.
constexpr size_t kChangesOnPage = 32;
constexpr uint64_t kPagesInRing = 16;
constexpr uint32_t kHashedAtFirst = 256;

std::string ring_key(uint64_t page) {
  return page_key(PageKind::kHashes) + static_cast<char>(page % kPagesInRing);
}

void append_change(Bytes& out, const RecentChange& change) {
  out.append(change.hash.view());
  append_unsigned(out, change.max_op);
}

void append_changes(Bytes& out, std::span<const RecentChange> changes) {
  append_unsigned(out, changes.size());
  for (const RecentChange& change : changes) append_change(out, change);
}

template <class Visit>
void read_changes(Reader& in, Visit visit) {
  for (uint64_t left = in.any_unsigned(); left != 0; --left) {
    RecentChange change{};
    std::ranges::copy(in.take(sizeof change.hash), change.hash.bytes.begin());
    change.max_op = static_cast<uint32_t>(in.any_unsigned());
    visit(change);
  }
}

std::optional<uint32_t> max_op_among(std::span<const RecentChange> changes, const Hash& hash) {
  const auto found = std::ranges::find(changes, hash, &RecentChange::hash);
  return found != changes.end() ? std::optional(found->max_op) : std::nullopt;
}

}  // namespace

RecentChanges::RecentChanges(Pages& pages, Reader& head_page) : pages_(pages) {
  read_changes(head_page, [&](const RecentChange& head) { heads_.emplace(head.hash, head.max_op); });
  change_count_ = static_cast<uint32_t>(head_page.any_unsigned());
  added_ = head_page.any_unsigned();
  read_changes(head_page, [&](const RecentChange& change) { latest_.push_back(change); });
  expect(latest_.size() <= added_, "summary is damaged");
}

RecentChanges::RecentChanges(Pages& pages, History& history)
    : pages_(pages),
      change_count_(history.timeline().size()),
      added_(std::min(change_count_, kHashedAtFirst)) {
  const auto describe = [&](const ChangeRows& rows) {
    const Vector<Hash> hashes = history.hashes_of(rows);
    ChangeCursor cursor(history.document().changes, history.document().actors.count);
    Vector<RecentChange> changes;
    for (size_t i = 0; i < rows.size(); ++i) changes.push_back({hashes[i], cursor.max_op_at(rows[i])});
    return changes;
  };
  ChangeRows head_rows = history.head_rows();
  sort(head_rows);
  for (const RecentChange& head : describe(head_rows)) heads_.emplace(head.hash, head.max_op);
  latest_ = describe(row_range(change_count_ - static_cast<uint32_t>(added_), change_count_));
}

Vector<Hash> RecentChanges::heads() const {
  Vector<Hash> hashes;
  for (const auto& [hash, max_op] : heads_) hashes.push_back(hash);
  return hashes;
}

uint64_t RecentChanges::full_pages() const { return (added_ - latest_.size()) / kChangesOnPage; }

bool RecentChanges::knows_all() const { return added_ == change_count_ && full_pages() <= kPagesInRing; }

std::optional<uint32_t> RecentChanges::max_op_of(const Hash& hash) {
  if (const auto head = heads_.find(hash); head != heads_.end()) return head->second;
  std::optional<uint32_t> found = max_op_among(latest_, hash);
  if (!found) found = max_op_among(older_, hash);
  while (!found && pages_read_ < std::min(full_pages(), kPagesInRing)) {
    Arena arena;
    const std::optional<ByteView> page = pages_.get(ring_key(full_pages() - ++pages_read_), arena);
    expect(page.has_value(), "summary is damaged");
    Reader in(*page);
    const size_t first = older_.size();
    read_changes(in, [&](const RecentChange& change) { older_.push_back(change); });
    found = max_op_among(std::span(older_).subspan(first), hash);
  }
  return found;
}

void RecentChanges::add(const RecentChange& change, Hashes deps) {
  for (const Hash& dep : deps) heads_.erase(dep);
  heads_.emplace(change.hash, change.max_op);
  latest_.push_back(change);
  ++added_;
  ++change_count_;
}

void RecentChanges::flush(Bytes& head_page) {
  std::span<const RecentChange> left = latest_;
  Bytes page;
  for (uint64_t number = full_pages(); left.size() >= kChangesOnPage;
       left = left.subspan(kChangesOnPage), ++number) {
    if (left.size() / kChangesOnPage > kPagesInRing) continue;
    append_changes(page, left.first(kChangesOnPage));
    pages_.put(ring_key(number), page.drain());
  }
  latest_.erase(latest_.begin(), latest_.end() - std::ssize(left));
  older_.clear();
  pages_read_ = 0;

  append_unsigned(head_page, heads_.size());
  for (const auto& [hash, max_op] : heads_) append_change(head_page, {hash, max_op});
  append_unsigned(head_page, change_count_);
  append_unsigned(head_page, added_);
  append_changes(head_page, latest_);
}

}  // namespace automerge
