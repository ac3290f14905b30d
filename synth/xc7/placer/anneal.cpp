// Timing-driven placement by simulated annealing, after Marquardt, Betz and Rose (FPGA 2000).
//
// It reads the problem that annealer.py writes, and prints the site of each item. The cost is the
// weighted delay of all wires, plus a penalty for each flip-flop whose control set is not its
// slice's. The penalty rises as the temperature falls, so flip-flops sort themselves while they
// can still move. Costs are integers and the generator is its own: any machine gives one result.

#include <cmath>
#include <cstdio>

#include "problem.h"

namespace {

constexpr int kRounds = 400, kSortingRounds = 200;
constexpr double kHottest = 1e5, kCoolest = 1e4;
constexpr double kPenaltyFirst = 4e4, kPenaltyLast = 8e6;
constexpr double kWantedAcceptance = 0.25;

// A wire on the worst path weighs this much more, where a wire of its own net weighs 256.
constexpr double kCriticalWeight = 1500, kMemory = 0.9;
// What stays within a tenth of the worst path gains this much each round, and loses it slowly.
constexpr double kPersistentWeight = 300, kPersistence = 0.98;

// A slice's first flip-flops cost more than its last, so they gather and leave slices for others.
constexpr int kSliceCost = 10000, kSliceShares[] = {0, 6, 9, 11, 12, 12, 12, 12, 12};

// The share of wires that may be worse than the period that is aimed at. Were there none, one path
// that cannot be shortened would make all others seem harmless.
constexpr double kOutliers = 0.002;

constexpr int kTooNearPs = 4000;

struct Neighbour {
    int item, weight, least_columns;
};

class Annealer {
  public:
    explicit Annealer(const Problem& problem) : p(problem), board(problem), random(problem.seed) {
        for (int item = 0; item < int(p.items.size()); item++) {
            if (p.items[item].height) movable.push_back(item);
            now.push_back(board.point_of(item));
        }
        next = now;
        neighbours.resize(p.items.size());
        recent.resize(p.wires.size());
        persistent.resize(p.wires.size());
        for (int n = 0; n < kChances; n++)
            chances[n] = std::lround(-256 * std::log((n + 0.5) / kChances));
    }

    // Returns whether every slice has one control set.
    bool run() {
        for (int round = 0; round < kRounds; round++) {
            double progress = double(round) / kRounds;
            temperature = round < kRounds - 5 ? between(kHottest, kCoolest, progress) : 0;
            penalty = between(kPenaltyFirst, kPenaltyLast, progress);
            int period = reweigh();
            if (round % 100 == 0)
                std::fprintf(stderr, "round %d of %d: %d ps\n", round, kRounds, period);
            sweep();
            // The last strays need longer moves, and then time for their neighbours to follow.
            if (round > kRounds / 2) sort_strays(3 + (round - kRounds / 2) / 10);
        }
        for (int round = 0; round < kSortingRounds && !sort_strays(1 + round / 4); round++)
            penalty += penalty / 8;
        std::fprintf(stderr, "placed: %d ps\n", reweigh());
        return sort_strays(0);
    }

    void print() const {
        for (int site : board.site_of) std::printf("%d\n", site);
    }

  private:
    static constexpr int kChances = 4096;
    const Problem& p;
    Board board;
    Random random;
    std::vector<int> movable;
    std::vector<Point> now, next;  // They differ only while a move is being priced.
    std::vector<std::vector<Neighbour>> neighbours;
    std::vector<double> recent, persistent;
    int64_t chances[kChances], temperature = 0, penalty = 0;
    double reach = 8;

    // Rounded to three digits or so, which hides any difference between maths libraries.
    static int64_t between(double first, double last, double progress) {
        return 16 * std::llround(first * std::pow(last / first, progress) / 16);
    }

    // Time the placement, weigh each wire by the worst path through it, and return the period.
    int reweigh() {
        std::vector<int> through = p.worst_paths(now);
        std::vector<int> sorted = through;
        std::sort(sorted.rbegin(), sorted.rend());
        int aim = std::max(1, sorted[size_t(kOutliers * sorted.size())]);
        for (auto& list : neighbours) list.clear();
        for (size_t n = 0; n < p.wires.size(); n++) {
            double share = std::min(double(through[n]) / aim, 1.1), critical = share * share;
            critical *= critical;
            critical *= critical;
            recent[n] = kMemory * recent[n] + (1 - kMemory) * kCriticalWeight * critical;
            persistent[n] =
                kPersistence * persistent[n] + kPersistentWeight * std::max(0.0, 10 * share - 9);
            const Wire& wire = p.wires[n];
            int weight = wire.weight + int(recent[n] + persistent[n]);
            if (wire.source == wire.sink) continue;
            neighbours[wire.source].push_back({wire.sink, weight, wire.least_columns});
            neighbours[wire.sink].push_back({wire.source, weight, wire.least_columns});
        }
        return sorted[0];
    }

    void sweep() {
        int tried = 0, accepted = 0;
        for (int pass = 0; pass < p.effort; pass++) {
            for (int item : movable) {
                int site = board.near(item, int(reach), random);
                if (site < 0) continue;
                bool is_whole = p.items[item].slot == kWhole;
                if (is_whole || random.below(32) == 0) {
                    try_slices(board.site_of[item], site, p.items[item].height);
                } else if (!board.is_whole(site)) {
                    tried++;
                    accepted += try_item(item, site);
                }
            }
        }
        double acceptance = tried ? double(accepted) / tried : 0;
        reach = std::clamp(reach * (1 - kWantedAcceptance + acceptance), 2.0, 40.0);
    }

    // Try to move each flip-flop of a mixed slice; return whether there were none.
    bool sort_strays(int distance) {
        bool sorted = true;
        for (int item : movable) {
            if (!p.items[item].control_set || !board.strays(board.site_of[item])) continue;
            sorted = false;
            for (int attempt = 0; attempt < 20 * distance; attempt++) {
                int site = board.near(item, distance, random);
                if (site >= 0 && !board.is_whole(site)) try_item(item, site);
            }
        }
        return sorted;
    }

    int64_t allowance() { return temperature * chances[random.below(kChances)] / 256; }

    int64_t disorder(int site) const {
        auto [count, strays] = board.flip_flops(site);
        return penalty * strays + kSliceCost * kSliceShares[count];
    }

    int64_t change_of(int item) const {
        int64_t change = 0;
        for (const Neighbour& other : neighbours[item]) {
            auto cost = [&](Point a, Point b) {
                return p.delay(a, b) + (std::abs(a.x - b.x) < other.least_columns ? kTooNearPs : 0);
            };
            change += other.weight * int64_t(cost(next[item], next[other.item]) -
                                             cost(now[item], now[other.item]));
        }
        return change;
    }

    // Swap an item with whatever is in one of the site's slots of its kind.
    bool try_item(int item, int site) {
        int home = board.site_of[item];
        int &here = board.slot_of(item),
            &there = board.contents[site][p.items[item].slot + random.below(kLanes)];
        int other = there;
        bool sorts = p.items[item].control_set != (other < 0 ? 0 : p.items[other].control_set);
        int64_t budget = allowance();
        if (sorts) budget += disorder(home) + disorder(site);
        std::swap(here, there);
        if (sorts) budget -= disorder(home) + disorder(site);

        next[item] = p.sites[site].point;
        if (other >= 0) next[other] = now[item];
        bool accepted = change_of(item) + (other < 0 ? 0 : change_of(other)) <= budget;
        if (!accepted) std::swap(here, there);
        settle(item, site, accepted);
        if (other >= 0) settle(other, home, accepted);
        return accepted;
    }

    // Move a column of whole slices; those in its way take the sites that it leaves.
    void try_slices(int from, int to, int height) {
        const auto& moves = board.exchange(from, to, height);
        for (auto [source, target] : moves)
            for (int item : board.contents[source])
                if (item >= 0) next[item] = p.sites[target].point;
        int64_t change = 0;
        for (auto [source, target] : moves)
            for (int item : board.contents[source])
                if (item >= 0) change += change_of(item);
        bool accepted = change <= allowance();
        for (auto [source, target] : moves)
            for (int item : board.contents[source])
                if (item >= 0) settle(item, target, accepted);
        if (accepted) board.carry_out(moves);
    }

    void settle(int item, int site, bool accepted) {
        if (accepted) {
            now[item] = next[item];
            board.site_of[item] = site;
        } else {
            next[item] = now[item];
        }
    }
};

}  // namespace

int main(int, char** arguments) {
    Problem problem(arguments[1]);
    Annealer annealer(problem);
    if (!annealer.run()) return 1;
    annealer.print();
}
