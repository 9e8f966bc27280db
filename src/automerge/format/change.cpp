#include "automerge/format/change.h"

#include "automerge/encoding/utf8.h"
#include "automerge/support/sort.h"

namespace automerge {

bool extend_deletes(OpRun& run, const OpRun& next) {
  if (!run.is_link() || run.has_name() || run.key != run.pred || next.has_name() || next.key != next.pred ||
      run.object != next.object || run.id.plus(run.count()) != next.id || run.count() == OpRun::kMaxExtent) {
    return false;
  }
  const bool backwards = run.count() == 1 ? next.key < run.key : run.backwards;
  if (run.key.plus(backwards ? -int64_t{run.count()} : run.count()) != next.key) return false;
  run.backwards = backwards;
  run.set_count(run.count() + 1);
  return true;
}

ChangeHeader ChangeHeader::read(Reader& in) { return {read_hashes(in), in.blob(), in.exact_unsigned()}; }

ParsedChange ParsedChange::parse_body(ByteView body) {
  Reader in(body);
  const ChangeHeader header = ChangeHeader::read(in);
  const uint64_t start_op = in.exact_unsigned();
  expect(start_op - 1 <= kMaxCounter, "operation counter is zero or beyond 32 bits");
  ChangeMeta meta{header.seq, in.exact_signed(), std::nullopt, {}};
  if (const ByteView message = in.blob(); !message.empty()) meta.message = message;
  const ActorList other_actors = ActorList::read(in);
  const Columns ops = Directory(in, kChangeOps).take_columns(in);
  expect(ops.deflated == 0, "change has a compressed column");
  meta.extra = in.rest();
  return {header.deps, header.actor, meta, static_cast<uint32_t>(start_op), other_actors, ops};
}

void decode_rows(OpCursor& ops, RowRange rows, OpId first_id, OpRuns& runs) {
  bool after_plain_delete = false;
  for (Row row = rows.begin; row < rows.end;) {
    poll_interrupts();
    const RowRange preds = ops.link_count.at(row);
    OpRun run;
    ops.read_run(row, std::min(rows.end, ops.link_count.stop()),
                 first_id.plus(static_cast<int64_t>(row - rows.begin)), run);
    row += run.count();
    expect(preds.empty() ? !run.is_link() : !run.insert, "insert has predecessors, or a delete has none");
    if (!run.is_link()) {
      check_run(run);
      runs.push_back(run);
    }

    const bool plain_delete = run.is_link() && preds.end - preds.begin == 1;
    for (Row entry = preds.begin; entry < preds.end; ++entry) {
      poll_interrupts();
      const OpRun link = run.link_to(ops.link.at(entry));
      check_run(link);
      if (!(plain_delete && after_plain_delete && extend_deletes(runs.back(), link))) runs.push_back(link);
    }
    after_plain_delete = plain_delete;
  }
}

uint32_t decode_ops(const ParsedChange& change, Actors actors, OpRuns& runs) {
  OpCursor ops(change.ops, change.other_actors.count + 1);
  expect(change.start_op - 1 + ops.row_count <= kMaxCounter, "operation counter is beyond 32 bits");
  const size_t first_run = runs.size();
  decode_rows(ops, {0, ops.row_count}, {0, change.start_op}, runs);

  Vector<uint32_t> table_index(ops.actor_count);
  Reader others(change.other_actors.entries);
  for (size_t i = 0; i < table_index.size(); ++i) {
    const std::optional<uint32_t> index = find_actor(actors, i == 0 ? change.actor : others.blob());
    expect(index.has_value(), "change refers to an actor that has made no change");
    table_index[i] = *index;
  }
  const auto renumber = [&](OpId& id) { id.actor = id.none() ? 0 : table_index[id.actor]; };
  for (auto run = runs.begin() + static_cast<ptrdiff_t>(first_run); run != runs.end(); ++run) {
    poll_interrupts();
    renumber(run->id);
    renumber(run->object);
    renumber(run->key);
    if (run->is_link()) renumber(run->pred);
  }
  return static_cast<uint32_t>(change.start_op - 1 + ops.row_count);
}

std::optional<ByteView> author_in(ByteView extra) {
  constexpr uint64_t kAuthorTag = 1;
  Reader in(extra);
  if (in.try_unsigned() != kAuthorTag) return std::nullopt;
  // JavaScript's engine keeps the low 32 bits of the length.
  const std::optional<uint64_t> size = in.try_unsigned();
  if (!size || static_cast<uint32_t>(*size) > in.rest().size()) return std::nullopt;
  return in.take(static_cast<uint32_t>(*size));
}

void ChangeEncoder::begin(const Fields& fields) {
  for (const uint32_t actor : used_actors_) local_index_[actor] = kUnused;
  used_actors_.assign(1, fields.actor);
  local_index_[fields.actor] = 0;
  next_counter_ = fields.start_op;
  previous_ = {};
}

void ChangeEncoder::note_actor(OpId id) {
  if (id.none() || local_index_[id.actor] != kUnused) return;
  used_actors_.push_back(id.actor);
  local_index_[id.actor] = 0;
}

void ChangeEncoder::inspect(const OpRun& run) {
  poll_interrupts();
  if (run.id.counter == next_counter_) {
    next_counter_ += run.count();
    note_actor(run.object);
    note_actor(run.key);
  } else {
    expect(run.is_link() && run.id == previous_.id && run.count() == 1 && previous_.count() == 1,
           "operation counters of a change repeat or leave a hole");
    expect(!previous_.insert && run.object == previous_.object && run.key == previous_.key &&
               run.name() == previous_.name(),
           "operation supersedes one of another key or element");
    expect(!previous_.is_link() || previous_.pred < run.pred, "predecessors repeat or are out of order");
  }
  if (run.is_link()) note_actor(run.pred);
  if (run.ends_mark()) {
    expect(previous_.action == Action::kMark && previous_.has_name() && previous_.id == run.id.plus(-1) &&
               previous_.object == run.object,
           "mark ends that did not begin");
  }
  previous_ = run;
}

void ChangeEncoder::number_actors(const Fields& fields) {
  expect(next_counter_ - 1 == fields.max_op, "operation counters of a change repeat or leave a hole");
  if (used_actors_.size() > 2) sort(std::span(used_actors_).subspan(1));
  for (uint32_t i = 1; i < used_actors_.size(); ++i) local_index_[used_actors_[i]] = i;
  next_counter_ = fields.start_op;
}

void ChangeEncoder::add(const OpRun& run) {
  poll_interrupts();
  const auto renumber = [this](OpId id) { return OpId{local_index_[id.actor], id.counter}; };
  if (run.id.counter == next_counter_) {
    end_operation();
    writer_.add(run, renumber);
    next_counter_ += run.count();
    open_operations_ = run.count();
    needs_link_ = run.action == Action::kIncrement;
  }
  if (run.is_link()) {
    writer_.link.add(renumber(run.pred), run.count(), run.step());
    ++open_links_;
  }
}

void ChangeEncoder::end_operation() {
  if (open_operations_ == 0) return;
  expect(open_links_ != 0 || !needs_link_, "increment has no predecessor");
  writer_.link_count.add(std::exchange(open_links_, 0), std::exchange(open_operations_, 0));
}

std::span<char> ChangeEncoder::finish(const Fields& fields) {
  end_operation();
  const Columns ops = writer_.finish();

  const ByteView message = fields.meta.message.value_or(ByteView());
  expect(message.empty() || is_utf8(message), "message is not UTF-8");
  // The body goes behind room for the longest header, which is then written up against it.
  chunk_.clear();
  chunk_.commit(chunk_.prepare(kMaxChunkHeaderSize) + kMaxChunkHeaderSize);
  append_hashes(chunk_, fields.deps);
  append_blob(chunk_, actors_[fields.actor]);
  append_unsigned(chunk_, fields.meta.seq);
  append_unsigned(chunk_, fields.start_op);
  append_signed(chunk_, fields.meta.time);
  append_blob(chunk_, message);
  append_unsigned(chunk_, used_actors_.size() - 1);
  for (size_t i = 1; i < used_actors_.size(); ++i) append_blob(chunk_, actors_[used_actors_[i]]);
  append_directory(chunk_, ops, kChangeOps);
  append_columns(chunk_, ops);
  chunk_.append(fields.meta.extra);

  const size_t body_size = chunk_.size() - kMaxChunkHeaderSize;
  char* start = chunk_.data() + kMaxLebSize - unsigned_size(body_size);
  write_chunk_header(start, ChunkType::kChange, body_size);
  return {start, chunk_.data() + chunk_.size()};
}

Bytes blank_change() {
  const std::array<ByteView, 1> actors = {"pg_automerge/new"};
  const ChangeMeta meta{.seq = 1};
  ChangeEncoder encoder(actors);
  const std::span<char> chunk = encoder.encode({{}, 0, meta, 1, 0}, [](auto /*visit*/) {});
  seal_chunk(chunk);
  return Bytes({chunk.data(), chunk.size()});
}

}  // namespace automerge
