//! The name that was probably meant.

/// The candidate that the fewest slips of the keyboard turn into `name`, in any letter case, if any is close.
pub(crate) fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let most_slips = (length / 3).clamp(1, 4);
    let slips = |candidate: &str| {
        let is_in_reach = candidate.chars().count().abs_diff(length) <= most_slips;
        is_in_reach.then(|| strsim::osa_distance(&name, &candidate.to_lowercase()))
    };
    (candidates.into_iter())
        .filter_map(|candidate| Some((slips(candidate.as_ref())?, candidate)))
        .filter(|(slips, _)| *slips <= most_slips && *slips < length)
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        let suggested =
            ["odrers", "ORDER", "custmer", "invoices", "x"].map(|name| nearest(name, ["Orders", "customer", "y"]));
        assert_eq!(suggested, [Some("Orders"), Some("Orders"), Some("customer"), None, None]);
    }
}
