//! `unstick describe`: one cluster's objects as a tree, with the trail to each cause marked.

use std::path::PathBuf;

use anyhow::bail;
use jiff::Timestamp;
use serde::Serialize;
use unstick_cluster::Dump;
use unstick_rules::{
    BlindSpot, ClusterRef, Context, Diagnosis, ObjectState, Settings, Side, Snapshot, TracedFinding, TreeRow, Underway,
};

use super::terminal::{self, plain, wrap};
use super::{live, rule_files};

#[derive(clap::Args)]
pub struct Options {
    /// The Cluster, as NAME or NAMESPACE/NAME
    cluster: String,
    /// Its namespace. Rights in that namespace are then enough
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Read these files, folders or .tar.gz archives in place of a live cluster; - is standard input
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "live")]
    from: Vec<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "tree")]
    output: Format,
    /// Judge ages as of this time, such as 2026-05-18T09:00:00Z [default: now, or the time of the dump]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    #[command(flatten)]
    rule_files: rule_files::Options,
    #[command(flatten)]
    live: live::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tree,
    Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    time: Timestamp,
    cluster: ClusterRef,
    headline: String,
    objects: Vec<TreeRow>,
    findings: Vec<TracedFinding>,
    underway: Vec<Underway>,
    blind_spots: Vec<BlindSpot>,
}

#[derive(Clone)]
struct Wanted {
    namespace: Option<String>,
    name: String,
}

impl Wanted {
    fn of(options: &Options) -> anyhow::Result<Self> {
        match (options.cluster.split_once('/'), options.namespace.as_deref()) {
            (Some((own, _)), Some(flag)) if own != flag => bail!("{} is not in namespace {flag}", options.cluster),
            (Some((namespace, name)), _) => Ok(Self { namespace: Some(namespace.to_owned()), name: name.to_owned() }),
            (None, _) => Ok(Self { namespace: options.namespace.clone(), name: options.cluster.clone() }),
        }
    }

    fn is(&self, cluster: &ClusterRef) -> bool {
        cluster.name == self.name && (self.namespace.is_none() || cluster.namespace == self.namespace)
    }
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (wanted, registry) = (Wanted::of(&options)?, options.rule_files.load()?);
    let (mut snapshots, mut time, mut unread_files) = (Vec::new(), None, Vec::new());
    if options.from.is_empty() {
        let is_wanted = wanted.clone();
        let scan = options.live.scan(Settings::default())?.within(Vec::from_iter(wanted.namespace.clone()));
        let scan = scan.wanting(move |cluster| is_wanted.is(cluster)).with_rules(&registry).with_whole_trees().run();
        live::follow(scan, |_, cluster| wanted.is(cluster), |seen| snapshots.push(seen.snapshot)).await?;
    } else {
        let dump = Dump::read_for(&options.from, &registry)?;
        (snapshots, time) = (dump.snapshots().collect(), dump.time());
        unread_files.extend(dump.problems().iter().map(|problem| problem.blind_spot()));
    }
    let context = Context::new(options.now.or(time).unwrap_or_else(Timestamp::now), Settings::default());
    let snapshot = pick(&snapshots, &wanted, &context)?;
    let diagnosis = unstick_rules::diagnose(snapshot, &context);
    let objects = unstick_rules::tree(snapshot, &diagnosis);
    let Diagnosis { cluster, mut headline, findings, underway, mut blind_spots, .. } = diagnosis;
    unread_files.retain(|spot| spot.cluster == cluster || spot.cluster.namespace.is_none());
    if findings.is_empty() && !unread_files.is_empty() {
        "Part of the dump could not be read.".clone_into(&mut headline);
    }
    blind_spots.append(&mut unread_files);
    let description = Description { time: context.now, cluster, headline, objects, findings, underway, blind_spots };
    terminal::print(&match options.output {
        Format::Tree => render(&description),
        Format::Json => serde_json::to_string_pretty(&description)? + "\n",
    })
}

fn pick<'a>(snapshots: &'a [Snapshot], wanted: &Wanted, context: &Context) -> anyhow::Result<&'a Snapshot> {
    let mut matching: Vec<&Snapshot> = snapshots.iter().filter(|snapshot| wanted.is(&snapshot.cluster)).collect();
    // A context is often named after its own Cluster.
    if matching.len() > 1 {
        matching.retain(|snapshot| snapshot.cluster.namespace.is_some());
    }
    match matching[..] {
        [one] => Ok(one),
        [] => {
            let own =
                snapshots.first().map(|own| unstick_rules::diagnose(own, context).blind_spots).unwrap_or_default();
            let unseen = own.iter().find(|spot| spot.reason.starts_with("Cluster objects"));
            let hint = unseen.map(|spot| format!("\n{}\n{}", spot.reason, live::NAMESPACE_HINT)).unwrap_or_default();
            bail!("no Cluster is called {}{hint}", wanted.name)
        }
        _ => {
            let names: Vec<String> = matching.iter().map(|snapshot| snapshot.cluster.to_string()).collect();
            bail!("several Clusters are called {}: choose among {}", wanted.name, names.join(", "))
        }
    }
}

fn render(description: &Description) -> String {
    let Description { cluster, headline, objects, findings, underway, blind_spots, .. } = description;
    let mut text = format!("{}\n{}\n", plain(&cluster.to_string()), wrap(headline, "  ", "  "));
    text.extend((0..objects.len()).map(|position| line(objects, position)));
    if objects.iter().any(|row| row.on_trail) {
        text += "\n> marks a trail, and ! the cause at its end.\n";
    }
    let causes = findings.iter().filter(|finding| finding.caused_by.is_none());
    let notes = (causes.map(|finding| (format!("{} {}", finding.severity, finding.rule), &finding.summary)))
        .chain(underway.iter().map(|one| ("under way".to_owned(), &one.summary)));
    text.extend(notes.map(|(label, note)| format!("\n{}", wrap(&format!("{label}: {note}"), "", "  "))));
    // Not wrapped: it may end in a command to copy.
    text.extend(blind_spots.iter().map(|spot| format!("\nnot checked: {}\n", terminal::lines(&spot.reason))));
    text
}

fn line(rows: &[TreeRow], position: usize) -> String {
    let row = &rows[position];
    let continues_at = |depth: usize| {
        rows[position + 1..].iter().find(|next| next.depth <= depth).is_some_and(|next| next.depth == depth)
    };
    let branch = |depth: usize| match (depth == row.depth, continues_at(depth)) {
        (true, true) => "├─ ",
        (true, false) => "└─ ",
        (false, true) => "│  ",
        (false, false) => "   ",
    };
    let mark = match row.on_trail {
        _ if !row.cause_of.is_empty() => '!',
        true => '>',
        false => ' ',
    };
    let name = match (row.side, row.object.kind.as_str()) {
        (Side::Workload, _) | (_, "Pod") => row.object.to_string(),
        (_, kind) => format!("{kind} {}", row.object.name),
    };
    let state = match row.state {
        ObjectState::Settled => String::new(),
        state if row.says.is_empty() => format!("  [{}]", state.as_str()),
        state => format!("  [{}] {}", state.as_str(), row.says),
    };
    format!("{mark} {}{}\n", (1..=row.depth).map(branch).collect::<String>(), plain(&format!("{name}{state}")))
}
