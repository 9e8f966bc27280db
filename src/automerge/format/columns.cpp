#include "automerge/format/columns.h"

namespace automerge {

Directory::Directory(Reader& in, const Layout& layout) {
  size_t position = 0;
  uint64_t lowest_allowed = 0;
  for (uint64_t left = in.exact_unsigned(); left != 0; --left) {
    const uint64_t stored_spec = in.exact_unsigned();
    const uint64_t size = in.exact_unsigned();
    const uint64_t spec = stored_spec & ~uint64_t{kDeflatedSpec};
    expect(spec >= lowest_allowed && spec <= UINT32_MAX, "columns are repeated or out of order");
    expect(size <= UINT32_MAX - total_size_, "column is cut short");
    lowest_allowed = spec + 1;

    while (position < layout.size() && layout[position] < spec) ++position;
    if (position < layout.size() && layout[position] == spec && spec != 0) {
      offsets_[position] = static_cast<uint32_t>(total_size_);
      sizes_[position] = static_cast<uint32_t>(size);
      deflated_ |= uint32_t{spec != stored_spec} << position;
    } else {
      has_unknown_column_ = true;
    }
    total_size_ += size;
  }
}

Columns Directory::take_columns(Reader& in) const {
  expect(total_size_ <= in.rest().size(), "column is cut short");
  const char* start = in.take(total_size_).data();
  Columns columns;
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = {start + offsets_[i], sizes_[i]};
  columns.deflated = deflated_;
  return columns;
}

}  // namespace automerge
