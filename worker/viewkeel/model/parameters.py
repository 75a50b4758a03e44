"""Every tuned value of the default method, with its reason. One set serves all data."""

# Scaling
# A view with a smaller share of non-zero cells, and enough columns, is taken for counts.
COUNTS_DENSITY, FEWEST_COUNT_COLUMNS = 0.1, 32
# The rows of a histogram view have one sum, to within this share of it.
HISTOGRAM_TOLERANCE, FEWEST_BINS = 0.01, 8
# While fitting, values are held within this many widths of the range that omits this tail.
FENCE_WIDTHS, FENCE_TAIL = 5, 0.04
# A row with this share of its cells past the fence, and more than a few, is left out of the fit.
WILD_SHARE, WILD_CELLS = 0.25, 3
# Columns far smaller than their fellows are raised less than in full.
SPREAD_FLOOR = 0.5
# A row of few counts says little: with this many, its code has half the energy of a long row's.
PRIOR_ENTRIES = 10

# Projection
# Values need room for topics not yet seen. The later axes of counts hold mostly chance.
VALUE_AXES, COUNT_AXES = 128, 42
VALUE_FIT_ROWS, COUNT_FIT_ROWS = 2_000, 10_000
MOST_COUNT_COLUMNS = 30_000
# An axis's energy is lowered by this power of itself, so that a few strong ones do not rule.
WHITENING = 0.2
# Codes have a mean length of 1. Longer ones are cut back, so that a wild row outweighs no others.
LONGEST_CODE = 4.0

# Fusion
EMBEDDING_WIDTH, JOINED_WIDTH = 128, 384
# The lift is this over the number of dimensions that the rows fill.
LIFT = 2.0
# An axis with a greater kurtosis describes only a few rows.
HEAVY_TAILS = 5.0
# Shares of a view's energy that are taken for noise, in imputing and in comparing views.
IMPUTATION_RIDGE, AGREEMENT_RIDGE = 0.002, 0.01
# Two views agree if, on enough rows, their correlations exceed chance by this many deviations.
SIGNIFICANCE, FEWEST_SHARED_ROWS = 5.0, 30
# A view that tells this share of what the richest one tells has a full say.
AMPLE_SHARE = 0.3
LEAST_WEIGHT = 1e-4

# Memory
EXEMPLARS, EXEMPLARS_PER_CLUSTER = 4_000, 10
# Wide rows are rationed by bytes, down to a quarter of the above.
EXEMPLAR_BYTES = 16 * 2**20
# A row that lacks a view ages this many times faster, so that a stalled view is not crowded out.
PARTIAL_AGEING = 4
POOL_ROWS = 1_000
# A table of items has a layer for each of this many views, and folds earlier ones together.
LAYERS = 6

# Clustering
# A row is linked to this many neighbours for each root of the rows in a cluster, within bounds.
NEIGHBOURS_PER_ROOT, NEIGHBOURS = 4, (8, 30)
# A link's weight falls as 1 / (rank + this): graphs of every size, averaged into one.
RANK_OFFSET = 6
# It fades beyond this many times a near neighbour's distance, so a small far group keeps to itself.
REACH = 3.0
# A link that both rows name is this much stronger.
MUTUAL_WEIGHT = 3.0
# Points are averaged with their neighbours this many times.
SMOOTHING_STEPS = 6
SMOOTH_WEIGHT = 0.7
# The walk on the graph runs until the last cluster's mode has faded to this weight.
LAST_MODE_WEIGHT = 0.6
# More clusters than this are told apart by the smoothed points alone.
MOST_MODES = 256
# How far a row is drawn towards its present cluster, so that it moves only for a clear gain.
INERTIA = 0.6
# A level of the hierarchy scores its silhouette, plus these times the logs of its modularity, of
# its error, and of its count. The last is the price of a cluster, which is what granularity sets.
MODULARITY_WEIGHT, ERROR_WEIGHT = 0.32, 0.05
CLUSTER_PRICE = {"coarse": 0.11, "medium": 0.065, "fine": 0.03}
# Changing the count has a price too.
CHANGE_PRICE = 0.06
# Below this silhouette, the best clusters are only slices of one cloud.
LEAST_SILHOUETTE = 0.03
# Topics come and go if neighbours arrive closer together than this share of what chance gives.
STEADY_SPREAD = 0.7

# Prediction
ROWS_PER_PROTOTYPE = 10
# A prototype is drawn towards its cluster's centre as if by this many rows.
PROTOTYPE_PRIOR = 3.0
# This share of a steady stream counts as poorly explained.
DOUBTFUL_SHARE = 0.12
# A row fits no cluster if it scores under this share of the usual, or lies this many deviations
# out. But no more than the last share of the remembered rows may be so judged.
OUTLIER_SCORES, OUTLIER_DEVIATIONS, OUTLIER_SHARE = (0.4, 0.6), 4.5, 0.005
RIVAL = 0.5

# Births
BIRTH_ROWS = 4
# A group is distinct if its rows lie within this share of their distance from any other cluster.
DISTINCT = {"coarse": 0.75, "medium": 0.55, "fine": 0.45}
BIRTH_EVIDENCE = {"coarse": 8, "medium": 5, "fine": 4}
BIRTH_DISTANCE = 0.8
SPAN = 100
BASE = 1.0

# Refits
# A young stream is refitted whenever it has grown by this share, until it has this many rows.
GROWTH, YOUNG_ROWS = 0.4, 5_000
SETTLED_GROWTH, LONGEST_GAP = 8, 500_000
RAW_ITEMS = 1_000
FEWEST_EXEMPLARS = 6
LEAST_COVERAGE = 0.4
# Later it takes this many poorly explained rows, beyond this multiple of their usual share.
ALARM, TOLERANCE = 40.0, 2.0
# A refit waits for this many rows, and for this share of the memory unless most fit poorly.
REFIT_ROWS, REFIT_SHARE = 150, 0.2
# A view is learned once this many rows have shown it beside a known one.
NEW_VIEW_ROWS = 100
# The known views are given up when this many rows in a row have had none of them.
UNKNOWN_ROWS = 3_000
MINIMUM_PER_CLUSTER, WARMUP_PER_CLUSTER, WARMUP_ROWS = 3, 100, (200, 2_000)
# The count that those sizes are planned for while a free count is unknown.
NOMINAL_CLUSTERS = 16

# Drift
# Rows still fit a view within this multiple of the usual distance, and no longer do past the next.
ORDINARY, BROKEN = 1.3, 2.0
# Two samples are unrelated if their covariances overlap by under this share of what each has with
# itself. That says something only where each spans this many dimensions.
UNRELATED, BROAD = 0.1, 10
REMOTE = 4.0

# Identity
# This share of a cluster's rows carries its ID, and cannot move without an event.
BULK = 0.25
# A cluster has lasted once its rows span this many. It goes dormant after as long a silence, and
# after this many of its usual gaps.
LASTING_ROWS, QUIET_GAPS = 2_000, 10
# A cluster or a view is forgotten after a silence of this many rows. So are the longest silent
# clusters past this number of dormant ones.
LIFETIME_ROWS, MOST_DORMANT = 1_000_000, 500
CENTRE_SMOOTH = True
CHANGE_STEP = 0.1
PIECES = 400
MATE = 1.0
GROW = 0.9
PROTECT = 0.0
RECENCY = 1.0
SIZE_POWER = 0.8
RFLOOR = 1.0
ALPHA = 0.5
PDIST = 1.0
EVOLVE_PRICE = 1.0
RELIEF = 1.08
ROOM = 0.8
IPOW = 0
IROWS = 2000
STEADY_INERTIA = 0.5
GRAPH_LABELS = False
