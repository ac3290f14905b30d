// What is to be placed, and which item is where. annealer.py describes the file.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <vector>

// No item, no site or no wire.
constexpr int kNone = -1;

// A slice has four slots for LUTs and then four for lone flip-flops. An item's `slot` is the first
// that it may take, or kWhole if it needs a site to itself. See ItemSlot in items.py.
constexpr int kLanes = 4, kLut = 0, kFlipFlop = 4, kWhole = 8;

// Ability.BLOCK_RAM in sites.py.
constexpr int kBlockRam = 4;

struct Point {
    int16_t x, y;
};
struct Site {
    Point point;
    int abilities;
    int above;  // The slice in which a carry chain goes on, or kNone.
};
struct Item {
    int slot;
    int control_set;  // 0 if it has no flip-flop.
    int needs;        // One of a site's abilities.
    int height;       // In slices. 0 for a processor's pin and for the upper slices of a chain.
    int first_site;
};
struct Wire {
    int source, sink, weight, least_columns;
};
struct Arc {
    int start, end, wire, delay;
};
struct Move {
    int from, to;
};

// Marsaglia's xorshift, with Vigna's multiplier.
class Random {
    uint64_t state;

  public:
    explicit Random(int seed) : state(0x9E3779B97F4A7C15ull * (seed + 1)) {}

    int below(int limit) {
        state ^= state >> 12;
        state ^= state << 25;
        state ^= state >> 27;
        uint64_t fraction = (state * 0x2545F4914F6CDD1Dull) >> 32;  // Out of 2^32.
        return int((fraction * limit) >> 32);
    }
};

struct Problem {
    int seed, moves_per_item, columns, rows, nodes;
    std::vector<int> delays;
    std::vector<Site> sites;
    std::vector<Item> items;
    std::vector<Wire> wires;
    std::vector<Arc> arcs;

    explicit Problem(const char* path) {
        std::ifstream file(path);
        auto read = [&] {
            int number = 0;
            file >> number;
            return number;
        };
        file >> seed >> moves_per_item >> columns >> rows >> nodes;
        for (int n = read(); n; n--) delays.push_back(read());
        for (int n = read(); n; n--)
            sites.push_back({{int16_t(read()), int16_t(read())}, read(), read()});
        for (int n = read(); n; n--) items.push_back({read(), read(), read(), read(), read()});
        for (int n = read(); n; n--) wires.push_back({read(), read(), read(), read()});
        for (int n = read(); n; n--) arcs.push_back({read(), read(), read(), read()});
    }

    int delay(Point a, Point b) const {
        return delays[std::abs(a.x - b.x) * rows + std::abs(a.y - b.y)];
    }

    // Returns the longest path through each wire. Arcs come in topological order.
    std::vector<int> worst_paths(const std::vector<Point>& points) const {
        auto length = [&](const Arc& arc) {
            if (arc.wire == kNone) return arc.delay;
            return arc.delay + delay(points[wires[arc.wire].source], points[wires[arc.wire].sink]);
        };
        // The longest path to each node, and from it. `through` has a spare 0, so is never empty.
        std::vector<int> before(nodes), after(nodes), through(wires.size() + 1);
        for (const Arc& arc : arcs)
            before[arc.end] = std::max(before[arc.end], before[arc.start] + length(arc));
        for (auto arc = arcs.rbegin(); arc != arcs.rend(); arc++) {
            int rest = length(*arc) + after[arc->end];
            after[arc->start] = std::max(after[arc->start], rest);
            if (arc->wire != kNone)
                through[arc->wire] = std::max(through[arc->wire], before[arc->start] + rest);
        }
        return through;
    }
};

class Placement {
    using Slots = std::array<int, 2 * kLanes>;
    using Moves = std::vector<Move>;
    const Problem& p;
    std::vector<std::vector<int>> slices_at;  // By x * rows + y.
    std::vector<int> block_rams;
    Moves moves;  // The last plan. Its memory is reused for the next.

  public:
    std::vector<Slots> contents;  // Of each site. A whole item is in the first slot.
    std::vector<int> site_of;     // Of each item.

    explicit Placement(const Problem& problem) : p(problem), slices_at(p.columns * p.rows) {
        for (int site = 0; site < int(p.sites.size()); site++) {
            auto [point, abilities, above] = p.sites[site];
            if (abilities == kBlockRam) {
                block_rams.push_back(site);
            } else if (abilities != 0) {
                slices_at[point.x * p.rows + point.y].push_back(site);
            }
            contents.emplace_back().fill(kNone);
        }
        for (int number = 0; number < int(p.items.size()); number++) {
            const Item& item = p.items[number];
            Slots& slots = contents[item.first_site];
            int first_slot = item.slot == kWhole ? 0 : item.slot;
            *std::find(slots.begin() + first_slot, slots.end(), kNone) = number;
            site_of.push_back(item.first_site);
        }
    }

    Point point_of(int item) const { return p.sites[site_of[item]].point; }

    bool holds_whole_item(int site) const {
        return contents[site][0] != kNone && p.items[contents[site][0]].slot == kWhole;
    }

    int& slot_of(int item) {
        Slots& slots = contents[site_of[item]];
        return *std::find(slots.begin(), slots.end(), item);
    }

    // Returns another site within `reach` of the item, or kNone if the random point has none.
    // Block RAMs are too few for a limit.
    int random_site_near(int item, int reach, Random& random) const {
        if (p.items[item].needs == kBlockRam)
            return block_rams[random.below(int(block_rams.size()))];
        Point point = point_of(item);
        int x = point.x + random.below(2 * reach + 1) - reach;
        int y = point.y + random.below(2 * reach + 1) - reach;
        if (x < 0 || x >= p.columns || y < 0 || y >= p.rows) return kNone;
        const auto& slices = slices_at[x * p.rows + y];
        if (slices.empty()) return kNone;
        int site = slices[random.below(int(slices.size()))];
        return site == site_of[item] ? kNone : site;
    }

    // Returns how many flip-flops a slice has, and how many of them conflict: they lack its
    // commonest control set.
    std::pair<int, int> flip_flops(int site) const {
        int sets[2 * kLanes], count = 0, commonest = 0;
        for (int item : contents[site])
            if (item != kNone && p.items[item].control_set)
                sets[count++] = p.items[item].control_set;
        for (int n = 0; n < count - commonest; n++)
            commonest = std::max(commonest, int(std::count(sets + n, sets + count, sets[n])));
        return {count, count - commonest};
    }

    bool has_conflict(int site) const { return flip_flops(site).second > 0; }

    // Returns the moves, from site to site, that take a column of slices to `to` and clear its
    // way. There are none if that would cut a chain, or put something where it cannot be.
    //
    // A chain in rows 0 to 2 that goes up by two makes the moves 0 -> 2, 1 -> 3 and 2 -> 4. What
    // rows 3 and 4 held goes to the rows that it leaves: 3 -> 0 and 4 -> 1.
    const Moves& plan_column_move(int from, int to, int height) {
        moves.clear();
        bool is_legal = add_column(from, to, height) && add_displaced() && targets_suit();
        if (!is_legal) moves.clear();
        return moves;
    }

    void carry_out(const Moves& planned) {
        std::vector<Slots> moving;
        for (Move move : planned) moving.push_back(contents[move.from]);
        for (size_t n = 0; n < planned.size(); n++) contents[planned[n].to] = moving[n];
    }

  private:
    // Adds a move for each slice of the column. Returns false if the slices above `to` run out.
    bool add_column(int from, int to, int height) {
        for (int n = 0; n < height; n++) {
            if (to == kNone) return false;
            moves.push_back({from, to});
            from = p.sites[from].above;
            to = p.sites[to].above;
        }
        return true;
    }

    // Adds a move for each site that the column takes over, to one that it leaves. Returns false
    // if the column stays where it is, or if those sites hold only a part of a chain.
    bool add_displaced() {
        const int height = int(moves.size());
        auto column_leaves = [&](int site) {
            return std::any_of(moves.begin(), moves.begin() + height,
                               [&](Move move) { return move.from == site; });
        };
        auto column_enters = [&](int site) {
            return std::any_of(moves.begin(), moves.begin() + height,
                               [&](Move move) { return move.to == site; });
        };
        int vacated = 0, last_displaced = kNone;
        for (int n = 0; n < height; n++) {
            int displaced = moves[n].to;
            if (column_leaves(displaced)) continue;
            if (last_displaced == kNone && continues_chain(displaced)) return false;
            while (column_enters(moves[vacated].from)) vacated++;
            moves.push_back({displaced, moves[vacated].from});
            vacated++;
            last_displaced = displaced;
        }
        return last_displaced != kNone && !continues_chain(p.sites[last_displaced].above);
    }

    bool targets_suit() const {
        return std::all_of(moves.begin(), moves.end(), [&](Move move) {
            int item = contents[move.from][0];
            return item == kNone || (p.sites[move.to].abilities & p.items[item].needs);
        });
    }

    bool continues_chain(int site) const {
        return site != kNone && holds_whole_item(site) && p.items[contents[site][0]].height == 0;
    }
};
