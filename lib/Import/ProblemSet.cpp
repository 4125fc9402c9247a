// Collects the distinct problems of logs, scripts and databases.

#include "dnn/Import/ProblemSet.h"

#include "LogLine.h"
#include "SqliteDatabase.h"
#include "Text.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"

namespace dnn::miopen {
using llvm::Error;

static constexpr size_t kMaxRecentCommands = 1 << 14;

static bool isFlag(StringRef word) {
  return word.size() > 1 && word.front() == '-' && word != "--" && word != "->";
}

/// Tells a command, even a misspelt one, from other text.
static bool isMeantAsCommand(llvm::ArrayRef<std::string> words, bool bare) {
  if (words.empty())
    return false;
  size_t flags = llvm::count_if(words.drop_front(), isFlag);
  bool flagFollows = words.size() > 1 && isFlag(words[1]);
  switch (classifyBase(words.front())) {
  case BaseKind::Supported:
    return flagFollows || flags > 1 || (!bare && words.size() == 1);
  case BaseKind::OtherOperator:
    return !bare || (flagFollows && flags > 1);
  case BaseKind::Unknown:
    if (!bare || !flagFollows)
      return flagFollows;
    return (flags > 2 || (words.size() > 2 && llvm::isDigit(words[2][0]))) &&
           !suggestBase(words.front()).empty();
  }
  llvm_unreachable("unknown kind of base");
}

size_t ProblemSet::add(const Problem &problem, const Twine &place) {
  auto [slot, isNew] =
      entryByText.try_emplace(getCanonicalText(problem), entries.size());
  if (isNew)
    entries.push_back(
        {slot->first(), getEntryName(problem), problem.direction, place.str()});
  ++entries[slot->second].count;
  return slot->second;
}

void ProblemSet::reject(StringRef text, const Twine &message,
                        const Twine &place) {
  if (refusedTexts.insert(text).second)
    refusals.push_back(
        {place.str(), text.take_front(1000).str(), message.str()});
}

void ProblemSet::warn(StringRef message, const Twine &place) {
  auto [slot, isNew] = warningByMessage.try_emplace(message, warnings.size());
  if (isNew)
    warnings.push_back({message.str(), place.str()});
  ++warnings[slot->second].count;
}

llvm::SmallVector<size_t, 3>
ProblemSet::addWords(llvm::ArrayRef<std::string> words, bool logged,
                     const Twine &place) {
  llvm::SmallVector<size_t, 3> added;
  llvm::Expected<DriverLine> line = parseDriverLine(words, overrides, logged);
  if (!line) {
    reject(llvm::join(words, " "), llvm::toString(line.takeError()), place);
    return added;
  }
  for (const std::string &warning : line->warnings)
    warn(warning, place);
  for (const Problem &problem : line->problems)
    added.push_back(add(problem, place));
  return added;
}

bool ProblemSet::addFound(const FoundCommand &command, const Twine &place) {
  std::string key = (command.logged ? "+" : "-") + command.text.str();
  if (auto known = recent.find(key); known != recent.end()) {
    for (size_t index : known->second)
      ++entries[index].count;
    ++takenCount;
    return true;
  }

  std::vector<std::string> words = splitCommand(command.text);
  if (!isMeantAsCommand(words, command.bare))
    return false;
  // The logger does not misspell, so what it prints is a newer operator.
  BaseKind kind = classifyBase(words.front());
  if (kind == BaseKind::OtherOperator ||
      (kind == BaseKind::Unknown &&
       (command.logged || suggestBase(words[0]).empty()))) {
    ++otherOperators[StringRef(quote(words.front())).trim('\'').str()];
    return true;
  }
  ++takenCount;
  llvm::SmallVector<size_t, 3> added = addWords(words, command.logged, place);
  if (recent.size() == kMaxRecentCommands)
    recent.clear();
  if (!added.empty() && key.size() < 1024)
    recent[key] = std::move(added);
  return true;
}

void ProblemSet::addRecord(DatabaseRecord &&record, const Twine &place) {
  ++takenCount;
  if (!record.problem)
    return reject(record.key, record.error, place);
  if (!record.error.empty())
    warn(record.error, place);
  if (record.ambiguousSize)
    warn("the input's size is ambiguous, since a strided backward perf-db key "
         "omits it; took the output times the stride if that fits, else the "
         "smallest size that does",
         place);

  std::string recorded = getCanonicalText(*record.problem);
  applyOverrides(*record.problem, overrides);
  if (Error error = validate(*record.problem))
    return reject(record.key, llvm::toString(std::move(error)), place);
  Entry &entry = entries[add(*record.problem, place)];
  if (entry.text != recorded)
    return; // The times are another problem's.
  for (const DatabaseItem &item : record.items)
    if (item.timeMs > 0 &&
        (!entry.findDbTimeMs || item.timeMs < entry.findDbTimeMs))
      entry.findDbTimeMs = item.timeMs;
}

void ProblemSet::addLine(StringRef line, const Twine &place, bool inDatabase) {
  if (looksLikeRecord(line))
    return addRecord(parseRecord(line), place);
  bool found = false;
  for (const FoundCommand &command : findCommands(line))
    found |= addFound(command, place);
  if (!found && inDatabase)
    addRecord(parseRecord(line), place);
}

/// Whether `line` starts a command, so that a continuation matters.
static bool startsCommand(StringRef line) {
  return line.contains("MIOpenDriver") ||
         classifyBase(findCommands(line).front().text.take_until(
             llvm::isSpace)) == BaseKind::Supported;
}

/// Whether `line` starts as "-k 64" or "--in_h 7" does.
static bool startsWithFlag(StringRef line) {
  auto [flag, rest] = line.split(' ');
  return isFlag(flag) && llvm::isAlpha(flag.back()) && !rest.empty() &&
         (flag.size() == 2 || flag.starts_with("--"));
}

Error ProblemSet::addFile(InputFile &file, LineClaim claim) {
  StringRef name = file.getName();
  size_t takenBefore = takenCount;
  bool inDatabase = isDatabase(file);
  std::string storage, pending; // `pending` is a command being continued.
  size_t first = 0;             // The line that it starts on.
  bool afterCommand = false;

  auto flush = [&] {
    size_t taken = takenCount;
    if (afterCommand && startsWithFlag(pending))
      warn("this looks like the rest of the command above, but is not read as "
           "such; if it is, end that line with a backslash",
           name + ":" + Twine(first));
    if (!pending.empty())
      addLine(StringRef(pending).trim(), name + ":" + Twine(first), inDatabase);
    afterCommand = takenCount != taken;
    pending.clear();
  };
  auto visitLine = [&](const InputFile::Line &line) {
    if (pending.empty())
      first = line.number;
    if (line.tooLong || pending.size() > kMaxLineBytes) {
      std::string place = (name + ":" + Twine(first)).str();
      reject(place, "the line is longer than the limit of 1 MiB", place);
      ++takenCount;
      return pending.clear();
    }
    if (claim && claim(line.text, line.number)) {
      ++takenCount;
      return flush();
    }
    StringRef text = cleanLine(line.text, storage);
    if (isBlankOrComment(text))
      return flush();
    if (!line.terminated && text.contains("Command [") &&
        !text.contains(" -t "))
      warn("the log ends within this command, which may be cut short",
           name + ":" + Twine(line.number));
    std::optional<StringRef> part = dropContinuation(text);
    bool continues = part && (!pending.empty() || startsCommand(*part));
    pending.append(continues ? *part : text).append(" ");
    if (!continues)
      flush();
  };

  if (isSqlite(file)) {
    uint64_t walBytes = 0;
    if (!llvm::sys::fs::file_size(name + "-wal", walBytes) && walBytes)
      warn("the records still in its -wal file were not read; let the program "
           "that is writing it finish",
           name);
    if (Error error = readSqlite(file, [&](DatabaseRecord &&record) {
          size_t id = record.line;
          addRecord(std::move(record), name + ": config " + Twine(id));
        }))
      return error;
  } else if (Error error = file.forEachLine(visitLine)) {
    return error;
  }
  flush();
  if (takenCount == takenBefore)
    return refuse(name + ": no problem found; expected MIOpenDriver lines for "
                         "conv, pool, reduce, l1loss, gemm, lrn or CBAInfer, a "
                         "find-db, a perf-db or an .mlir file");
  return Error::success();
}

void ProblemSet::addCommand(llvm::ArrayRef<std::string> words,
                            StringRef place) {
  std::string storage;
  if (words.size() == 1 && StringRef(words.front()).contains(' ')) {
    auto commands = findCommands(cleanLine(words.front(), storage));
    if (commands.empty())
      commands.push_back({words.front()}); // To be refused with a reason.
    for (const FoundCommand &command : commands)
      addWords(splitCommand(command.text), command.logged, place);
    return;
  }
  if (words.size() == 1 && looksLikeRecord(words.front()))
    return addRecord(parseRecord(words.front()), place);
  const auto *program = llvm::find_if(words, [](StringRef word) {
    return word.ends_with("MIOpenDriver") || word.ends_with("MIOpenDriver.exe");
  });
  if (program != words.end())
    words = {program + 1, words.end()};
  addWords(words, /*logged=*/false, place);
}

std::vector<std::string> ProblemSet::getWarnings() const {
  std::vector<std::string> result;
  result.reserve(warnings.size() + 1);
  for (const Warning &warning : warnings)
    result.push_back(
        warning.place + ": " + warning.message +
        (warning.count > 1
             ? " (and " + std::to_string(warning.count - 1) + " more)"
             : ""));
  if (otherOperators.empty())
    return result;
  int64_t total = 0;
  std::vector<std::string> counts;
  for (const auto &[base, count] : otherOperators) {
    total += count;
    counts.push_back(base + " (" + std::to_string(count) + ")");
  }
  result.push_back("skipped " + std::to_string(total) +
                   (total == 1 ? " command" : " commands") +
                   " of unsupported operators: " + llvm::join(counts, ", "));
  return result;
}

} // namespace dnn::miopen
