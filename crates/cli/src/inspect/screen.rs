//! Draws the facts and the advice as sections of bars, in 80 columns.

use indicatif::{BinaryBytes, HumanCount};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::advice::advice;
use super::facts::{Facts, MIB, SIZE_LIMITS, share};
use crate::output::printable_lines;

const LABEL_WIDTH: usize = 26;
const BAR_WIDTH: usize = 24;

pub(super) fn draw(name: &str, facts: Option<&Facts>) -> String {
    let name = printable_lines(name);
    let Some(facts) = facts else { return format!("{name} has no snapshot, and so no files.\n") };
    let (snapshots, manifests) = (counted(facts.snapshots, "snapshot"), counted(facts.manifests, "manifest"));
    let mut lines = vec![
        format!("{name}: {snapshots}, {manifests}"),
        format!("Snapshot {}, of {}", facts.snapshot, facts.committed_at),
    ];
    for section in [sizes(facts), deletes(facts), partitions(facts), remedies(facts)] {
        lines.push(String::new());
        lines.extend(section);
    }
    lines.join("\n") + "\n"
}

fn sizes(Facts { data, sizes, .. }: &Facts) -> Vec<String> {
    let heading = format!("Data: {}, {}, {}", counted(data.count, "file"), size(data.bytes), counted(data.rows, "row"));
    let limit = |class: usize| SIZE_LIMITS.get(class).map(|limit| limit / MIB);
    let class = |(class, &files): (usize, &u64)| {
        let label = match (class.checked_sub(1).and_then(limit), limit(class)) {
            (Some(low), Some(high)) => format!("{low} to {high} MiB"),
            (Some(low), None) => format!("{low} MiB or more"),
            (None, high) => format!("under {} MiB", high.unwrap_or_default()),
        };
        bar(&label, share(files, data.count), &counted(files, "file"))
    };
    let used = sizes.iter().rposition(|&files| files > 0).map_or(0, |last| last + 1);
    [heading].into_iter().chain(sizes[..used].iter().enumerate().map(class)).collect()
}

fn deletes(facts: &Facts) -> Vec<String> {
    let kinds = [
        ("deletion vectors", facts.vectors, "row"),
        ("position delete files", facts.position_deletes, "row"),
        ("equality delete files", facts.equality_deletes, "key"),
        ("for data that is gone", facts.dangling, "row"),
    ];
    let all: u64 = kinds.iter().map(|(_, files, _)| files.count).sum();
    if all == 0 {
        return vec!["Deletes: none".into()];
    }
    let mut lines = vec!["Deletes".to_owned()];
    if facts.deleted_share() > 0.0 {
        let doubt = if facts.position_deletes.count > 0 { "up to " } else { "" };
        let note = format!("{doubt}{}", percent(facts.deleted_share()));
        lines.push(bar("rows deleted by position", facts.deleted_share(), &note));
    }
    lines.extend(kinds.iter().filter(|(_, files, _)| files.count > 0).map(|(label, files, unit)| {
        bar(label, share(files.count, all), &format!("{}, with {}", HumanCount(files.count), counted(files.rows, unit)))
    }));
    lines
}

fn partitions(facts: &Facts) -> Vec<String> {
    let Some(top) = facts.largest.first() else { return vec!["Partitions: none".into()] };
    let skew = top.rows as f64 / facts.median_rows.max(1) as f64;
    let heading =
        format!("Partitions: {}; the largest has {skew:.1} times the median's rows", HumanCount(facts.partitions));
    let bars = facts.largest.iter().map(|partition| {
        let share = share(partition.rows, facts.data.rows);
        bar(&partition.values, share, &format!("{}, {}", percent(share), size(partition.bytes)))
    });
    [heading].into_iter().chain(bars).collect()
}

fn remedies(facts: &Facts) -> Vec<String> {
    let advice = advice(facts);
    if advice.is_empty() {
        return vec!["Nothing in its layout should slow a query much.".into()];
    }
    let lines = advice.into_iter().flat_map(|(finding, remedy)| [format!("- {finding}"), format!("  {remedy}")]);
    ["What would speed it up".to_owned()].into_iter().chain(lines).collect()
}

/// Any share above zero shows, and any below one leaves a gap.
fn bar(label: &str, share: f64, note: &str) -> String {
    let filled = (share * BAR_WIDTH as f64).round() as usize;
    let filled = filled.clamp(usize::from(share > 0.0), BAR_WIDTH - usize::from(share < 1.0));
    format!("  {} {}{} {note}", fitted(label), "█".repeat(filled), "░".repeat(BAR_WIDTH - filled))
}

/// The label on one line of the set width. Partition values differ at their end, so it is the start that goes.
fn fitted(label: &str) -> String {
    let mut label = printable_lines(label).replace(['\n', '\t'], " ");
    if label.width() > LABEL_WIDTH {
        let mut room = LABEL_WIDTH - 1;
        let fits =
            |(_, next): &(usize, char)| room.checked_sub(next.width().unwrap_or(0)).map(|left| room = left).is_some();
        let start = label.char_indices().rev().take_while(fits).last().map_or(label.len(), |(start, _)| start);
        label = format!("…{}", &label[start..]);
    }
    format!("{label}{}", " ".repeat(LABEL_WIDTH.saturating_sub(label.width())))
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(super) fn size(bytes: u64) -> String {
    BinaryBytes(bytes).to_string()
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
