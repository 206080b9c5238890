//! How many of a campaign's clusters had begun and were done over time, as an SVG that needs no script.

use askama::Template;
use askama::filters::HtmlSafe;

use crate::domain::{Standing, Time};
use crate::fleet::campaigns::Board;

// The plot's edges within the view box of `campaigns/chart.html`.
const LEFT: i32 = 34;
const RIGHT: i32 = 314;
const TOP: i32 = 6;
const BOTTOM: i32 = 92;
/// The width of one step in time.
const STEP: i32 = 7;
const STEPS: i32 = (RIGHT - LEFT) / STEP;

#[derive(Template)]
#[template(path = "campaigns/chart.html")]
pub struct Chart {
    total: usize,
    points: Vec<Point>,
    has_ended: bool,
}
impl HtmlSafe for Chart {}

struct Point {
    x: i32,
    time: Time,
    begun: usize,
    done: usize,
}

pub fn of(board: &Board) -> Chart {
    let start = board.campaign.created_at;
    let length = board.as_of.0.duration_since(start.0);
    let point = |step: i32| {
        let time = start.plus(length * step / STEPS);
        let count = |test: &dyn Fn(&Standing) -> bool| board.members.iter().filter(|one| test(&one.standing)).count();
        let begun = count(&|standing| standing.was_done_by(time) || standing.started_at.is_some_and(|at| at <= time));
        Point { x: LEFT + step * STEP, time, begun, done: count(&|standing| standing.was_done_by(time)) }
    };
    Chart {
        total: board.members.len(),
        points: (0..=STEPS).map(point).collect(),
        has_ended: board.campaign.ended_at.is_some(),
    }
}

impl Chart {
    fn height(&self, clusters: usize) -> f64 {
        (f64::from(BOTTOM) - f64::from(BOTTOM - TOP) * clusters as f64 / self.total.max(1) as f64).round()
    }

    fn line(&self, count: fn(&Point) -> usize) -> String {
        let points = self.points.iter().map(|point| format!("{},{}", point.x, self.height(count(point))));
        points.collect::<Vec<_>>().join(" ")
    }

    fn begun(&self) -> String {
        self.line(|point| point.begun)
    }

    fn done(&self) -> String {
        self.line(|point| point.done)
    }

    /// The height and the value of each grid line.
    fn levels(&self) -> Vec<(f64, usize)> {
        let mut values = vec![0, self.total / 2, self.total];
        values.dedup();
        values.into_iter().map(|value| (self.height(value), value)).collect()
    }
}
