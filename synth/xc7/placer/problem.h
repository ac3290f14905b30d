// What is to be placed, and which item is where. annealer.py describes the file.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <vector>

// A slice has four slots for LUTs and then four for lone flip-flops. These are the first of each.
constexpr int kLanes = 4, kLut = 0, kFlipFlop = 4, kWhole = 8;

struct Point {
    int16_t x, y;
};
struct Site {
    Point point;
    int abilities, above;
};
struct Item {
    int slot, control_set, needs, height, site;
};
struct Wire {
    int source, sink, weight, least_columns;
};
struct Arc {
    int start, end, wire, delay;
};

// Marsaglia's xorshift, with Vigna's multiplier.
class Random {
    uint64_t state;

  public:
    explicit Random(int seed) : state(0x9E3779B97F4A7C15ull * (seed + 1)) {}

    int below(int limit) {
        state ^= state >> 12, state ^= state << 25, state ^= state >> 27;
        return int((state * 0x2545F4914F6CDD1Dull >> 32) * limit >> 32);
    }
};

struct Problem {
    int seed, effort, columns, rows, nodes;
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
        seed = read(), effort = read(), columns = read(), rows = read(), nodes = read();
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
            if (arc.wire < 0) return arc.delay;
            return arc.delay + delay(points[wires[arc.wire].source], points[wires[arc.wire].sink]);
        };
        std::vector<int> before(nodes), after(nodes), through(wires.size() + 1);
        for (const Arc& arc : arcs)
            before[arc.end] = std::max(before[arc.end], before[arc.start] + length(arc));
        for (auto arc = arcs.rbegin(); arc != arcs.rend(); arc++) {
            int rest = length(*arc) + after[arc->end];
            after[arc->start] = std::max(after[arc->start], rest);
            if (arc->wire >= 0)
                through[arc->wire] = std::max(through[arc->wire], before[arc->start] + rest);
        }
        return through;
    }
};

class Board {
    using Slots = std::array<int, 2 * kLanes>;
    using Moves = std::vector<std::pair<int, int>>;
    const Problem& p;
    std::vector<std::vector<int>> sites_at;
    std::vector<int> block_rams;
    Moves moves;

  public:
    static constexpr int kBlockRam = 4;
    std::vector<Slots> contents;  // A whole item is in the first slot.
    std::vector<int> site_of;

    explicit Board(const Problem& problem) : p(problem), sites_at(p.columns * p.rows) {
        for (int site = 0; site < int(p.sites.size()); site++) {
            auto [point, abilities, above] = p.sites[site];
            if (abilities)
                (abilities == kBlockRam ? block_rams : sites_at[point.x * p.rows + point.y])
                    .push_back(site);
            contents.emplace_back().fill(-1);
        }
        for (const Item& item : p.items) {
            Slots& slots = contents[item.site];
            *std::find(slots.begin() + item.slot % kWhole, slots.end(), -1) = int(site_of.size());
            site_of.push_back(item.site);
        }
    }

    Point point_of(int item) const { return p.sites[site_of[item]].point; }
    bool is_whole(int site) const {
        return contents[site][0] >= 0 && p.items[contents[site][0]].slot == kWhole;
    }

    int& slot_of(int item) {
        Slots& slots = contents[site_of[item]];
        return *std::find(slots.begin(), slots.end(), item);
    }

    // Returns another site within `reach` of the item, or -1. Block RAMs are too few for a limit.
    int near(int item, int reach, Random& random) const {
        if (p.items[item].needs == kBlockRam)
            return block_rams[random.below(int(block_rams.size()))];
        Point point = point_of(item);
        int x = point.x + random.below(2 * reach + 1) - reach,
            y = point.y + random.below(2 * reach + 1) - reach;
        if (x < 0 || x >= p.columns || y < 0 || y >= p.rows) return -1;
        const auto& sites = sites_at[x * p.rows + y];
        int site = sites.empty() ? -1 : sites[random.below(int(sites.size()))];
        return site == site_of[item] ? -1 : site;
    }

    // Returns how many flip-flops a slice has, and how many of them lack its commonest control set.
    std::pair<int, int> flip_flops(int site) const {
        int sets[2 * kLanes], count = 0, commonest = 0;
        for (int item : contents[site])
            if (item >= 0 && p.items[item].control_set) sets[count++] = p.items[item].control_set;
        for (int n = 0; n < count - commonest; n++)
            commonest = std::max(commonest, int(std::count(sets + n, sets + count, sets[n])));
        return {count, count - commonest};
    }

    int strays(int site) const { return flip_flops(site).second; }

    // Returns the moves, from site to site, that take a column of slices to `to` and clear its
    // way. There are none if that would cut a chain, or put something where it cannot be.
    const Moves& exchange(int from, int to, int height) {
        moves.clear();
        for (; height && to >= 0; height--, from = p.sites[from].above, to = p.sites[to].above)
            moves.push_back({from, to});
        if (height) return moves.clear(), moves;

        int count = int(moves.size()), vacated = 0, last = -1;
        auto has = [&](int site, bool as_target) {
            return std::any_of(moves.begin(), moves.begin() + count, [&](auto move) {
                return (as_target ? move.second : move.first) == site;
            });
        };
        for (int n = 0; n < count; n++) {
            if (has(moves[n].second, false)) continue;
            if (last < 0 && continues_chain(moves[n].second)) return moves.clear(), moves;
            while (has(moves[vacated].first, true)) vacated++;
            last = moves[n].second;
            moves.push_back({last, moves[vacated++].first});
        }
        auto fits = [&](auto move) {
            int item = contents[move.first][0];
            return item < 0 || (p.sites[move.second].abilities & p.items[item].needs);
        };
        if (last < 0 || continues_chain(p.sites[last].above) ||
            !std::all_of(moves.begin(), moves.end(), fits))
            moves.clear();
        return moves;
    }

    void carry_out(const Moves& planned) {
        std::vector<Slots> moving;
        for (auto move : planned) moving.push_back(contents[move.first]);
        for (size_t n = 0; n < planned.size(); n++) contents[planned[n].second] = moving[n];
    }

  private:
    bool continues_chain(int site) const {
        return site >= 0 && is_whole(site) && !p.items[contents[site][0]].height;
    }
};
