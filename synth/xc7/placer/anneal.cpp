// Timing-driven placement by simulated annealing, after Marquardt, Betz and Rose (FPGA 2000).
//
// It reads the problem that annealer.py writes, and prints the site of each item. The cost is the
// weighted delay of all wires, plus a penalty for each conflict: a flip-flop whose control set is
// not its slice's. The penalty rises as the temperature falls, so flip-flops sort themselves while
// they can still move. The exit status is 1 if a conflict remains.
//
// Costs are integers and the random generator is in problem.h, so every machine gives one result.

#include <cmath>
#include <cstdio>

#include "problem.h"

namespace {

// The last kGreedyRounds accept no move for the worse. Up to kRepairRounds more move only the
// flip-flops of slices with a conflict.
constexpr int kRounds = 400, kGreedyRounds = 5, kRepairRounds = 200;
constexpr double kHottest = 1e5, kCoolest = 1e4;
constexpr double kPenaltyFirst = 4e4, kPenaltyLast = 8e6;

// How far an item may move, in columns and rows. It adapts, to have this share of moves accepted.
constexpr double kFirstReach = 8, kLeastReach = 2, kMostReach = 40;
constexpr double kWantedAcceptance = 0.25;

// One move in so many of a LUT or a flip-flop takes its whole slice along.
constexpr int kSliceMoveOdds = 32;
// In a repair, a flip-flop tries this many sites for each column of reach.
constexpr int kRepairAttempts = 20;

// A wire's criticality is the worst path through it, over the target period.
constexpr double kMostCriticality = 1.1;
// A wire on the worst path weighs this much more, where a net's only wire weighs 256. That extra
// weight is a running average, which keeps kSmoothing of its value in each round.
constexpr double kCriticalWeight = 1500, kSmoothing = 0.9;
// What stays within a tenth of the worst path gains this much each round, and loses it slowly.
constexpr double kPersistentWeight = 300, kPersistence = 0.98;

// A slice's first flip-flops cost more than its last, so they gather and leave slices for others.
// A slice with n flip-flops costs kSliceCost * kSliceShares[n].
constexpr int kSliceCost = 10000, kSliceShares[] = {0, 6, 9, 11, 12, 12, 12, 12, 12};

// The share of wires that may be worse than the target period. Were there none, one path that
// cannot be shortened would make all others seem harmless.
constexpr double kOutliers = 0.002;

// What a wire costs on top of its delay, while its ends are too near for the hold time.
constexpr int kTooNearPs = 4000;

// The table of -log(u) for a uniform u: its entries, and the integer that stands for 1.0 in it.
constexpr int kLogEntries = 4096, kLogScale = 256;

struct Neighbour {
    int item, weight, least_columns;
};

class Annealer {
  public:
    explicit Annealer(const Problem& problem)
        : p(problem), placement(problem), random(problem.seed) {
        for (int item = 0; item < int(p.items.size()); item++) {
            if (p.items[item].height > 0) movable.push_back(item);
            current.push_back(placement.point_of(item));
        }
        proposed = current;
        neighbours.resize(p.items.size());
        critical_weights.resize(p.wires.size());
        persistent_weights.resize(p.wires.size());
        for (int n = 0; n < kLogEntries; n++)
            negative_logs[n] = std::lround(-kLogScale * std::log((n + 0.5) / kLogEntries));
    }

    // Returns whether every slice has one control set.
    bool run() {
        for (int round = 0; round < kRounds; round++) {
            double progress = double(round) / kRounds;
            bool is_greedy = round >= kRounds - kGreedyRounds;
            temperature = is_greedy ? 0 : geometric_between(kHottest, kCoolest, progress);
            penalty = geometric_between(kPenaltyFirst, kPenaltyLast, progress);
            int period = reweigh();
            if (round % 100 == 0)
                std::fprintf(stderr, "round %d of %d: %d ps\n", round, kRounds, period);
            sweep();
            // The last conflicts need ever longer moves, and then time for neighbours to follow.
            int rounds_past_half = round - kRounds / 2;
            if (rounds_past_half > 0) repair_conflicts(3 + rounds_past_half / 10);
        }
        for (int round = 0; round < kRepairRounds && has_conflicts(); round++) {
            repair_conflicts(1 + round / 4);
            penalty += penalty / 8;
        }
        std::fprintf(stderr, "placed: %d ps\n", reweigh());
        return !has_conflicts();
    }

    void print() const {
        for (int site : placement.site_of) std::printf("%d\n", site);
    }

  private:
    const Problem& p;
    Placement placement;
    Random random;
    std::vector<int> movable;
    std::vector<Point> current, proposed;  // They differ only while a move is being priced.
    std::vector<std::vector<Neighbour>> neighbours;
    std::vector<double> critical_weights, persistent_weights;
    int64_t negative_logs[kLogEntries], temperature = 0, penalty = 0;
    double reach = kFirstReach;

    // Rounded to a multiple of 16, which hides any difference between maths libraries.
    static int64_t geometric_between(double first, double last, double progress) {
        return 16 * std::llround(first * std::pow(last / first, progress) / 16);
    }

    static double eighth_power(double x) {
        double square = x * x;
        double fourth = square * square;
        return fourth * fourth;
    }

    // Time the placement, weigh each wire by the worst path through it, and return the period.
    int reweigh() {
        std::vector<int> through = p.worst_paths(current);
        std::vector<int> worst_first = through;
        std::sort(worst_first.rbegin(), worst_first.rend());
        int target_period = std::max(1, worst_first[size_t(kOutliers * worst_first.size())]);
        for (auto& list : neighbours) list.clear();
        for (size_t n = 0; n < p.wires.size(); n++) {
            double criticality = std::min(double(through[n]) / target_period, kMostCriticality);
            // 0 up to a criticality of 0.9, and 1 at the target period.
            double nearness = std::max(0.0, 10 * criticality - 9);
            double &critical = critical_weights[n], &persistent = persistent_weights[n];
            critical = kSmoothing * critical +
                       (1 - kSmoothing) * kCriticalWeight * eighth_power(criticality);
            persistent = kPersistence * persistent + kPersistentWeight * nearness;

            const Wire& wire = p.wires[n];
            if (wire.source == wire.sink) continue;
            int weight = wire.weight + int(critical + persistent);
            neighbours[wire.source].push_back({wire.sink, weight, wire.least_columns});
            neighbours[wire.sink].push_back({wire.source, weight, wire.least_columns});
        }
        return worst_first[0];
    }

    // Offer every item its moves for one round, and adapt the reach.
    void sweep() {
        int tried = 0, accepted = 0;
        for (int pass = 0; pass < p.moves_per_item; pass++) {
            for (int item : movable) {
                int site = placement.random_site_near(item, int(reach), random);
                if (site == kNone) continue;
                bool is_whole = p.items[item].slot == kWhole;
                if (is_whole || random.below(kSliceMoveOdds) == 0) {
                    try_slices(placement.site_of[item], site, p.items[item].height);
                } else if (!placement.holds_whole_item(site)) {
                    tried++;
                    if (try_item(item, site)) accepted++;
                }
            }
        }
        double acceptance = tried ? double(accepted) / tried : 0;
        reach = std::clamp(reach * (1 - kWantedAcceptance + acceptance), kLeastReach, kMostReach);
    }

    // Whether the item has a flip-flop, in a slice that mixes control sets.
    bool is_in_conflict(int item) const {
        return p.items[item].control_set && placement.has_conflict(placement.site_of[item]);
    }

    bool has_conflicts() const {
        return std::any_of(movable.begin(), movable.end(),
                           [&](int item) { return is_in_conflict(item); });
    }

    void repair_conflicts(int distance) {
        for (int item : movable) {
            if (!is_in_conflict(item)) continue;
            for (int attempt = 0; attempt < kRepairAttempts * distance; attempt++) {
                int site = placement.random_site_near(item, distance, random);
                if (site != kNone && !placement.holds_whole_item(site)) try_item(item, site);
            }
        }
    }

    // The most by which a move may raise the cost. This is Metropolis's rule: a rise is within it
    // with a probability of exp(-rise / temperature).
    int64_t random_allowance() {
        return temperature * negative_logs[random.below(kLogEntries)] / kLogScale;
    }

    int64_t flip_flop_cost(int site) const {
        auto [count, conflicts] = placement.flip_flops(site);
        return penalty * conflicts + kSliceCost * kSliceShares[count];
    }

    // By how much the cost of an item's wires rises, from the current points to the proposed ones.
    int64_t wire_cost_rise(int item) const {
        int64_t rise = 0;
        for (const Neighbour& other : neighbours[item]) {
            auto cost = [&](Point a, Point b) {
                return p.delay(a, b) + (std::abs(a.x - b.x) < other.least_columns ? kTooNearPs : 0);
            };
            rise += other.weight * int64_t(cost(proposed[item], proposed[other.item]) -
                                           cost(current[item], current[other.item]));
        }
        return rise;
    }

    // Swap an item with whatever is in one of the site's slots of its kind, if that is accepted.
    bool try_item(int item, int site) {
        int old_site = placement.site_of[item];
        int& old_slot = placement.slot_of(item);
        int& new_slot = placement.contents[site][p.items[item].slot + random.below(kLanes)];
        int other = new_slot;
        int other_control_set = other == kNone ? 0 : p.items[other].control_set;
        bool changes_control_sets = p.items[item].control_set != other_control_set;

        int64_t rise = 0;
        if (changes_control_sets) rise -= flip_flop_cost(old_site) + flip_flop_cost(site);
        std::swap(old_slot, new_slot);
        if (changes_control_sets) rise += flip_flop_cost(old_site) + flip_flop_cost(site);

        proposed[item] = p.sites[site].point;
        if (other != kNone) proposed[other] = current[item];
        rise += wire_cost_rise(item);
        if (other != kNone) rise += wire_cost_rise(other);

        bool accepted = rise <= random_allowance();
        if (!accepted) std::swap(old_slot, new_slot);
        commit_or_undo(item, site, accepted);
        if (other != kNone) commit_or_undo(other, old_site, accepted);
        return accepted;
    }

    // Move a column of whole slices; those in its way take the sites that it leaves.
    void try_slices(int from, int to, int height) {
        const auto& moves = placement.plan_column_move(from, to, height);
        for (Move move : moves)
            for (int item : placement.contents[move.from])
                if (item != kNone) proposed[item] = p.sites[move.to].point;
        int64_t rise = 0;
        for (Move move : moves)
            for (int item : placement.contents[move.from])
                if (item != kNone) rise += wire_cost_rise(item);
        bool accepted = rise <= random_allowance();
        for (Move move : moves)
            for (int item : placement.contents[move.from])
                if (item != kNone) commit_or_undo(item, move.to, accepted);
        if (accepted) placement.carry_out(moves);
    }

    void commit_or_undo(int item, int site, bool accepted) {
        if (accepted) {
            current[item] = proposed[item];
            placement.site_of[item] = site;
        } else {
            proposed[item] = current[item];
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
