"""Each page model's constants."""

from typing import NamedTuple

from scipy.special import ndtri


class ItemPageConfig(NamedTuple):
    exploration: float = 0.4
    horizon: float = 3.0  # the looks to come over those so far, unless `exploration` is given
    crowd: int = 4  # items on offer for each slot, beyond which a smaller share of them is drawn
    prior_period: int = 64  # pages between fits of the prior, once there have been many
    # The smaller parameter of the prior: items differ by about 1/√shape of their mean. Larger ones
    # are left out, because a site whose items look alike so far may yet be given a better one.
    shapes: tuple[float, ...] = (0.5, 1.0, 2.0, 4.0)
    stray_share: float = 0.01  # items that are nothing like the rest, and their Beta
    stray_a: float = 0.25
    stray_b: float = 1.0
    best_slot: float = 0.9  # clicks fix only products, so the best slot is held at least this high


class CatalogPageConfig(NamedTuple):
    exploration: float = 0.25
    level: float = float(ndtri(0.1))  # the overall click rate as a probit, and its deviation
    level_deviation: float = 1.0
    shared_variance: float = 0.15  # of what the factors explain
    likeliest: int = 1_000  # items that set the factors' scale, as a long tail's are far shorter
    quality_lift: float = 0.3  # what the catalogue's best prior mean adds, give or take as much
    rotation: int = 24  # other items refreshed after each page
    reach: float = 4.0  # an item is drawn only if so many deviations of its own could get it in


class PersonPageConfig(NamedTuple):
    lift_prior: float = 15.0  # clicks of belief that an item does here as the catalogue expects
    slot_prior: float = 1.0
    spare: int = 5  # candidates beyond the page, for lifts or a context to bring in
    spare_with_context: int = 50
    favourites: int = 10  # the surest lifts, which are always candidates
    favourites_every: int = 50  # pages, after which they are found again
    crowd_prior: float = 1.0  # clicks of belief that the crowd clicks an item as was expected
    full_slope: float = 0.5  # of clicks on what people's models expect, for a wholly personal page
    slope_prior: float = 1.0  # the precision of the belief that this slope is 1
    least_chance: float = 1e-3
    log_odds_weight: float = 0.2  # a log-odd adds the item's chance to its score, up to this


class ContextPageConfig(NamedTuple):
    exploration: float = 0.25
    hope: float = 1.15  # the weight of a plain item's bonus, which replaces draws by default
    horizon: float = 3.0  # turns a slot's clicks so far into the precision that is to come
    crowd: int = 10  # as for unrelated items
    caution: float = 2.0  # deviations that the best page takes off
    level: float = -1.28  # the probit of a click rate of 0.1
    item_variance: float = 0.25  # a first guess
    field_variance: float = 0.1  # another, which all fields share
    guess_weight: float = 2.0  # how many well-measured weights a guess counts for
    farthest: float = 4.0  # deviations that a number counts for at most
    most_steps: int = 8  # in which a row of counts is learned
    weights_per_step: int = 128  # that have their priors refitted for each page, on average
    visitors: int = 400  # simulated, to describe items for the average one
    widening: float = 2.0  # of that estimate's variance, as filtering ignores correlations
    anchors_per_unit: int = 4  # items that carry the weights over to a rebuilt catalogue
    fewest_anchors: int = 200
    ridge: float = 1e-3  # of that fit, as a share of what the anchors say about the average unit


class ValueConfig(NamedTuple):
    exploration: float = 0.02  # the share of draws at the posterior's full width
    narrow: float = 0.2  # the width of the others
    hope: float = 0.5  # deviations that are added to each
    attraction_exploration: float = 0.2  # for unrelated items, whose values are explored as well
    slope: float = -0.5  # a first guess at that of log amounts on log click rates, and its variance
    slope_variance: float = 0.125
    rate_prior: float = 1.5  # clicks that hold those rates near the site's
    cap: float = 3.0  # times the second largest sale, or the site's large ones
    few_sales: int = 3  # past which only a group's own sales set its cap
    large_share: float = 0.1  # of the site's sales, which are its large ones
    noise: float = 0.5  # a first guess at the squared variation of one item's amounts
    amount_variance: float = 0.6  # another, at that of items' log mean amounts
    rate_variance: float = 0.1  # and at that of their sales per click, relative to the site's
    guess_weight: float = 4.0  # how many sales or items a guess counts for
    refit_period: int = 20  # clicks and amounts between fits, once there have been many


ITEM, CATALOG = ItemPageConfig(), CatalogPageConfig()
PERSON, CONTEXT = PersonPageConfig(), ContextPageConfig()
VALUE = ValueConfig()
