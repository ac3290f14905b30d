// The DDR model of ddr.py, which documents it. Tests hold the two equal, pin for pin.
// The constants in capitals come from there, on the compiler's command line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace streampe {

struct DdrSettings {
  uint64_t atom_bytes, row_bytes, cycle, read_atom, write_atom, open_row, row_command,
      write_recovery, to_writing, to_reading, refresh, refresh_interval, read_path, write_path;
};

class DdrController {
 public:
  DdrController(const DdrSettings &settings, uint64_t cycle)
      : settings(settings),
        bus_free(cycle * settings.cycle),
        next_refresh(bus_free + settings.refresh_interval) {}

  void submit(uint64_t cycle, uint64_t start, uint64_t stop, uint64_t &due, uint64_t delay,
              bool write) {
    const uint64_t now = cycle * settings.cycle;
    const uint64_t atoms = (stop - 1) / settings.atom_bytes - start / settings.atom_bytes + 1;
    due = UINT64_MAX;
    (write ? writes : reads).push_back({now, start / settings.row_bytes, atoms, delay, &due});
    if (write) post_writes(now);
  }

  void clock(uint64_t cycle) {
    const uint64_t now = cycle * settings.cycle;
    bus_free = std::max(bus_free, now);
    while (bus_free < now + settings.cycle) {
      if (next_refresh <= bus_free) {
        refresh();
      } else if (!reads.empty() || !writes.empty()) {
        turn_if_due();
        serve();
      } else {
        break;
      }
    }
  }

 private:
  struct WaitingBurst {
    uint64_t arrival, row, atoms, delay;
    uint64_t *due;  // Null once it has been set.
  };

  struct Bank {
    std::optional<uint64_t> open_row;
    uint64_t closable = 0;
  };

  DdrSettings settings;
  std::vector<WaitingBurst> reads, writes;
  std::array<Bank, DDR_BANKS> banks;
  uint64_t bus_free, next_refresh, atoms_this_turn = 0;
  bool writing = false;

  void refresh() {
    bus_free += settings.refresh;
    next_refresh += settings.refresh_interval;
    banks.fill({std::nullopt, bus_free});
  }

  void turn_if_due() {
    const auto &ours = writing ? writes : reads, &theirs = writing ? reads : writes;
    if (!theirs.empty() && (ours.empty() || atoms_this_turn >= DDR_TURN_ATOMS)) {
      writing = !writing;
      atoms_this_turn = 0;
      bus_free += writing ? settings.to_writing : settings.to_reading;
    }
  }

  void serve() {
    auto &queue = writing ? writes : reads;
    const auto sooner = [&](auto &a, auto &b) { return start_of(a) < start_of(b); };
    const auto first = std::min_element(queue.begin(), queue.end(), sooner);
    WaitingBurst burst = *first;
    queue.erase(first);
    const uint64_t start = start_of(burst);
    Bank &bank = banks[burst.row % DDR_BANKS];
    bank.open_row = burst.row;
    atoms_this_turn += burst.atoms;
    if (writing) {
      bus_free = start + burst.atoms * settings.write_atom;
      bank.closable = bus_free + settings.write_recovery;
      answer(burst, start + settings.write_path);
      post_writes(start);
    } else {
      bus_free = bank.closable = start + burst.atoms * settings.read_atom;
      answer(burst, bus_free + settings.read_path);
    }
  }

  uint64_t start_of(const WaitingBurst &burst) const {
    const Bank &bank = banks[burst.row % DDR_BANKS];
    if (bank.open_row == burst.row) return bus_free;
    const uint64_t opened = std::max(burst.arrival, bank.closable) + settings.open_row;
    return std::max(opened, bus_free + settings.row_command);
  }

  void post_writes(uint64_t now) {
    uint64_t atoms = 0;
    for (WaitingBurst &burst : writes) {
      atoms += burst.atoms;
      if (atoms > DDR_POSTED_ATOMS) break;
      answer(burst, now + settings.write_path);
    }
  }

  void answer(WaitingBurst &burst, uint64_t time) const {
    if (burst.due) *burst.due = (time + settings.cycle - 1) / settings.cycle + burst.delay;
    burst.due = nullptr;
  }
};

}  // namespace streampe
