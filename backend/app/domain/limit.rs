//! The clusters that a user or a token is limited to. Where there is no limit, the role covers the whole fleet.

use std::collections::BTreeSet;

use unstick_rules::Selector;

use super::{ClusterId, Error, Result, input};

const LONGEST_SELECTOR: usize = 2000;

/// It covers the clusters that are named, and those that any selector matches. Only single sign-on, which adds up the
/// limits of a person's groups, gives one that has both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limit {
    pub clusters: BTreeSet<ClusterId>,
    pub selectors: Vec<Selector>,
}

impl Limit {
    /// From the fields `clusters` and `labelSelector` of a request.
    pub fn parse(clusters: Option<BTreeSet<ClusterId>>, label_selector: Option<&str>) -> Result<Option<Self>> {
        match (clusters, label_selector) {
            (None, None) => Ok(None),
            (Some(clusters), None) if clusters.is_empty() => {
                Err(Error::invalid("clusters", "name at least one cluster, or give null for the whole fleet"))
            }
            (Some(clusters), None) => Ok(Some(Self { clusters, selectors: Vec::new() })),
            // One person would expect both to apply, and another either.
            (Some(clusters), Some(_)) if !clusters.is_empty() => Err(Error::invalid(
                "labelSelector",
                "a limit names clusters or has a label selector, but not both: clear one of them",
            )),
            (_, Some(text)) => Self::of_labels(text).map(Some),
        }
    }

    /// From selectors with semicolons between them.
    pub fn of_labels(text: &str) -> Result<Self> {
        let parse = |text: &str| match text.parse::<Selector>() {
            Ok(selector) if selector.is_empty() => {
                Err(Error::invalid("labelSelector", "an empty selector would match every cluster"))
            }
            parsed => parsed.map_err(|error| Error::invalid("labelSelector", error)),
        };
        let selectors =
            input::line("labelSelector", text, LONGEST_SELECTOR)?.split(';').map(parse).collect::<Result<_>>()?;
        Ok(Self { clusters: BTreeSet::new(), selectors })
    }

    /// As [`Self::of_labels`] takes it back.
    pub fn label_selector(&self) -> Option<String> {
        let texts: Vec<_> = self.selectors.iter().map(Selector::to_string).collect();
        (!texts.is_empty()).then(|| texts.join("; "))
    }

    /// Whether it covers nothing that `wider` does not, whatever labels clusters have now or get later.
    pub fn is_within(&self, wider: &Self) -> bool {
        self.clusters.is_subset(&wider.clusters) && self.selectors.iter().all(|selector| wider.implies(selector))
    }

    /// The parts of either that lie within the other.
    pub fn shared_with(&self, other: &Self) -> Self {
        let own = self.selectors.iter().filter(|selector| other.implies(selector));
        let others = other.selectors.iter().filter(|selector| self.implies(selector));
        let selectors: BTreeSet<_> = own.chain(others).cloned().collect();
        Self { clusters: &self.clusters & &other.clusters, selectors: selectors.into_iter().collect() }
    }

    /// All that either covers.
    pub fn plus(mut self, other: Self) -> Self {
        self.clusters.extend(other.clusters);
        self.selectors.extend(other.selectors);
        self
    }

    fn implies(&self, selector: &Selector) -> bool {
        self.selectors.iter().any(|own| selector.narrows(own))
    }
}

/// A user or a token.
pub trait Limited {
    /// None for the whole fleet.
    fn limit(&self) -> Option<&Limit>;

    /// The clusters that its limit names. None only for the whole fleet.
    fn clusters(&self) -> Option<BTreeSet<ClusterId>> {
        self.limit().map(|limit| limit.clusters.clone())
    }

    fn label_selector(&self) -> Option<String> {
        self.limit()?.label_selector()
    }

    fn selectors(&self) -> &[Selector] {
        self.limit().map_or(&[], |limit| &limit.selectors)
    }
}
