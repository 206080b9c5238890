//! From the flags to an exit code: offer a plan, get it approved, and carry it out.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use unstick_plan::executor::{Job, RemediationState as State};
use unstick_plan::text::sentence;
use unstick_rules::Registry;

use super::journal::{Journal, Run};
use super::offer::{self, NoOffer};
use super::options::{Format, Options};
use super::output::{self, Review};
use super::session::Session;
use super::target::{self, LiveTarget};
use crate::cli::standalone::terminal;
use crate::fleet::ObservedCluster;
use crate::remediation::{host, planning};

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (rule, registry) = (&options.rule, options.rule_files.load()?);
    let info = registry.find(rule).with_context(|| format!("there is no rule {rule}: `unstick rules` lists them"))?;
    ensure!(info.has_fix(), "{rule} has no fix: `unstick check` gives its advice");
    ensure!(options.output != Format::Script || options.approve.is_none(), "a script is printed, and not applied");
    if options.from.is_empty() { on_live_cluster(&options, registry).await } else { from_dump(&options, &registry) }
}

fn from_dump(options: &Options, registry: &Registry) -> anyhow::Result<ExitCode> {
    let observed = target::in_dump(options, registry)?;
    let run = match offer::fix(options, &observed) {
        Ok(run) => run,
        Err(refusal) => return refuse(options, refusal),
    };
    let closed_gates = unstick_rules::closed_gates(&observed.snapshot, &run.plan);
    let dry_run = planning::skipped("A dump has no API server to try it on.");
    show(options, &run, &Review { cluster: options.cluster.clone(), closed_gates, dry_run })?;
    Ok(ExitCode::SUCCESS)
}

async fn on_live_cluster(options: &Options, registry: Registry) -> anyhow::Result<ExitCode> {
    let target = LiveTarget::reach(options, registry).await?;
    let journal = Journal::of(&options.data_dir()?, &target.identity, &target.cluster);
    let is_interactive =
        options.output == Format::Text && std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let may_write = options.approve.is_some() || options.abandon || is_interactive;
    let _lock = may_write.then(|| journal.lock()).transpose()?;
    let runs = journal.runs()?;
    if options.abandon {
        return abandon(&journal, runs);
    }
    let observed = target.observe().await?;
    let offered = match unfinished(options, &runs)? {
        Some(run) => Ok(run.clone()),
        None if options.rollback => offer::rollback(options, &observed, &runs),
        None => offer::fix(options, &observed),
    };
    let is_approved = |run: &Run| Some(&run.plan_hash) == options.approve.as_ref();
    let is_done = |run: &&Run| is_approved(run) && run.execution.state == State::Verified;
    let mut run = match (offered, runs.last().filter(is_done)) {
        (Ok(run), _) if options.approve.is_none() || is_approved(&run) => run,
        // The command is run again after it was killed in its last moment.
        (_, Some(done)) => return report(options, done, &review(options, &observed, done).await),
        (Ok(_), None) => {
            return refuse(options, NoOffer::Refused("the plan is now another: review it again".to_owned()));
        }
        (Err(refusal), None) => return refuse(options, refusal),
    };

    let review = review(options, &observed, &run).await;
    if options.approve.is_none() || options.output == Format::Text {
        show(options, &run, &review)?;
    } else {
        run.plan.gitops_warning().iter().for_each(|warning| terminal::note(warning));
    }
    if options.approve.is_none() && !(is_interactive && ask(&run, &target.cluster.name)?) {
        if options.output == Format::Text {
            terminal::note(&format!("Nothing was written now. To apply this plan, add --approve {}", run.plan_hash));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let stop = carry_out(options, &target, &journal, &mut run).await;
    settle_reverted_fix(&journal, &run, runs)?;
    if let (Err(_), Format::Json) = (&stop, options.output) {
        terminal::print(&output::json(&run, &review)?)?;
    }
    stop.and_then(|()| report(options, &run, &review))
}

/// The interrupted run that this command goes on with. Until that has ended, no other may start.
fn unfinished<'a>(options: &Options, runs: &'a [Run]) -> anyhow::Result<Option<&'a Run>> {
    let Some(run) = runs.iter().rfind(|run| run.execution.state.holds_lock()) else { return Ok(None) };
    let is_same_rule = run.plan.finding.rule == options.rule;
    let is_other_approved = options.approve.as_ref().is_some_and(|hash| *hash != run.plan_hash);
    if is_same_rule && options.rollback == run.plan.reverts && !is_other_approved {
        terminal::note(&format!("This plan is {} since an earlier run.", run.execution.state));
        return Ok(Some(run));
    }
    // A rollback does not wait out the verification of the very fix that it reverts.
    if is_same_rule && options.rollback && !run.plan.reverts && run.execution.state == State::Verifying {
        return Ok(None);
    }
    let rollback = if run.plan.reverts { " --rollback" } else { "" };
    bail!(
        "\"{}\" is unfinished on this cluster. Go on with --rule {}{rollback} --approve {}, or end it with --abandon",
        run.plan.title,
        run.plan.finding.rule,
        run.plan_hash
    )
}

/// Where a plan was approved and is no longer the plan, it is stale. Otherwise the command could not run.
fn refuse(options: &Options, refusal: NoOffer) -> anyhow::Result<ExitCode> {
    match (refusal, &options.approve) {
        (NoOffer::Error(error), _) => Err(error),
        (NoOffer::Refused(reason), None) => bail!("{reason}"),
        (NoOffer::Refused(reason), Some(plan_hash)) => {
            let outcome = format!("{} Nothing was written to the cluster.", sentence(&reason));
            terminal::print(&match options.output {
                Format::Json => {
                    format!(
                        "{:#}\n",
                        serde_json::json!({ "planHash": plan_hash, "state": State::Stale, "outcome": outcome })
                    )
                }
                Format::Text | Format::Script => terminal::wrap(&format!("The plan is stale. {outcome}"), "", ""),
            })?;
            Ok(ExitCode::FAILURE)
        }
    }
}

async fn review(options: &Options, observed: &ObservedCluster, run: &Run) -> Review {
    let is_new = run.execution.state == State::Proposed;
    let closed_gates = if is_new { unstick_rules::closed_gates(&observed.snapshot, &run.plan) } else { Vec::new() };
    let dry_run = match is_new && options.output != Format::Script {
        // Someone who may only read still gets the plan. The executor stops at a dry run that is refused.
        true => planning::dry_run(observed, &run.plan, &closed_gates).await,
        false => Ok(planning::skipped("Each write gets its dry run just before it is sent.")),
    };
    let dry_run = dry_run.unwrap_or_else(|error| planning::skipped(sentence(&error.to_string())));
    Review { cluster: observed.snapshot.cluster.clone(), closed_gates, dry_run }
}

fn show(options: &Options, run: &Run, review: &Review) -> anyhow::Result<()> {
    if options.output == Format::Text {
        return terminal::print(&output::text(run, review));
    }
    let gates = review.closed_gates.iter().map(output::gate);
    run.plan.gitops_warning().into_iter().chain(gates).for_each(|warning| terminal::note(&warning));
    if options.output == Format::Json {
        return terminal::print(&output::json(run, review)?);
    }
    let plan = run.plan.redacted();
    ensure!(!plan.lacks_values(), "the plan holds values that may be credentials, which no script may: use --approve");
    terminal::print(&plan.kubectl_script())
}

/// Where nodes may be replaced, the cluster's name must be typed.
fn ask(run: &Run, cluster: &str) -> anyhow::Result<bool> {
    let word = if run.plan.effects.may_roll_nodes() { cluster } else { "yes" };
    terminal::note(&format!("\nType {word} to apply this plan, or anything else to leave it:"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(answer.trim() == word)
}

/// It fails where the run stops before its end.
async fn carry_out(options: &Options, target: &LiveTarget, journal: &Journal, run: &mut Run) -> anyhow::Result<()> {
    if run.execution.state == State::Proposed {
        run.execution.enter(State::Approved);
    }
    run.waivers.extend(options.waive.iter().map(|gate| (*gate, options.reason.clone().unwrap_or_default())));
    journal.save(run)?;
    let (job, execution) = (Job { plan: run.plan.clone(), timeout: options.fix_timeout }, run.execution.clone());
    let held = CancellationToken::new();
    let cannot_start = (!options.wait).then(|| held.clone());
    let again = format!("To go on, run the same command with --approve {}", run.plan_hash);
    let session = Session { run: &mut *run, journal, target, cannot_start, failed_starts: 0 };
    // Each write is in the journal before it is sent, so the executor can be dropped anywhere.
    let is_interrupted = tokio::select! {
        _ = host::execute(&job, execution, options.fix_poll_interval, session) => return Ok(()),
        () = held.cancelled() => false,
        Ok(()) = tokio::signal::ctrl_c() => true,
    };
    ensure!(!is_interrupted, "interrupted. {} {again}", run.execution.describe_writes(&run.plan));
    let reasons: Vec<String> = run.execution.waiting_for.iter().map(output::gate).collect();
    bail!("the fix cannot start, and nothing was written. Add --wait to wait for it.\n{}", reasons.join("\n"))
}

fn report(options: &Options, run: &Run, review: &Review) -> anyhow::Result<ExitCode> {
    let execution = &run.execution;
    let outcome = format!("The plan is {}. {}", execution.state, execution.outcome.as_deref().unwrap_or_default());
    terminal::print(&match options.output {
        Format::Json => output::json(run, review)?,
        Format::Text | Format::Script => terminal::wrap(&outcome, "", ""),
    })?;
    Ok(if execution.state == State::Verified { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Records in a fix what its rollback has done to it.
fn settle_reverted_fix(journal: &Journal, rollback: &Run, runs: Vec<Run>) -> anyhow::Result<()> {
    let reverted = rollback.rollback_of.as_ref().map(|(id, _)| *id);
    let Some(mut fix) = runs.into_iter().find(|run| Some(run.id) == reverted) else { return Ok(()) };
    if rollback.execution.state == State::Verified {
        fix.execution.end(State::RolledBack, format!("Plan {} rolled it back.", rollback.plan_hash), Timestamp::now());
    } else if fix.execution.state == State::Verifying && rollback.execution.may_have_written() {
        fix.execution.fail(&fix.plan, "Its rollback started before it was verified.", Timestamp::now());
    }
    journal.save(&fix)
}

fn abandon(journal: &Journal, mut runs: Vec<Run>) -> anyhow::Result<ExitCode> {
    runs.retain(|run| run.execution.state.holds_lock());
    ensure!(!runs.is_empty(), "the data folder has no unfinished fix of this cluster");
    for mut run in runs {
        run.execution.fail(&run.plan, "It was abandoned.", Timestamp::now());
        journal.save(&run)?;
        let outcome = run.execution.outcome.unwrap_or_default();
        terminal::print(&terminal::wrap(&format!("{} {outcome}", sentence(&run.plan.title)), "", ""))?;
    }
    Ok(ExitCode::SUCCESS)
}
