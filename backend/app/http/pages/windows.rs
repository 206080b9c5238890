//! Maintenance windows: their form, and the page of the fleet's.

use askama::filters::HtmlSafe;

use super::prelude::*;
use crate::domain::{Day, FleetWindows, Window};
use crate::fleet::windows;

const DAYS: [Day; 7] = [Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri, Day::Sat, Day::Sun];

#[derive(Template)]
#[template(path = "settings/windows.html")]
struct WindowsPage<'a> {
    visit: &'a Visit,
    fleet: FleetWindows,
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&WindowsPage { visit, fleet: windows::get(&visit.app.fleet, &visit.actor).await? })
}

pub async fn change(visit: &Visit) -> Reply {
    windows::set(&visit.app.fleet, &visit.actor, FleetWindows { windows: WindowsForm::read(visit)? }).await?;
    visit.done("/settings/windows", Notice::Saved)
}

/// The fields of the windows that are stored, and of one more.
#[derive(Template)]
#[template(path = "settings/windows_form.html")]
pub struct WindowsForm<'a> {
    visit: &'a Visit,
    stored: &'a [Window],
    /// Whether the windows cover several clusters, among which a selector can choose.
    covers_several: bool,
}
impl HtmlSafe for WindowsForm<'_> {}

impl<'a> WindowsForm<'a> {
    pub fn new(visit: &'a Visit, stored: &'a [Window], covers_several: bool) -> Self {
        Self { visit, stored, covers_several }
    }

    /// Leaves out the rows that are blank or ticked for removal, and refuses one that is half filled in.
    pub fn read(visit: &Visit) -> Result<Vec<Window>> {
        let (form, mut windows) = (&visit.form, Vec::new());
        for row in 0..form.rows("start") {
            let field = |name: &str| format!("{name}{row}");
            let is_filled = |name| form.flag(&field(name));
            if is_filled("remove")
                || !["days", "start", "end", "firstDay", "lastDay", "selector"].into_iter().any(is_filled)
            {
                continue;
            }
            let required = |name, what| {
                let missing = || Error::invalid(&field(name), format!("nothing was saved: a window needs {what}"));
                form.optional(&field(name)).ok_or_else(missing)
            };
            windows.push(Window {
                days: form.parse_all(&field("days"))?,
                start: required("start", "the time at which it opens. For whole days, give 00:00 as both times")?,
                end: required("end", "the time at which it closes")?,
                time_zone: required("zone", "a time zone")?,
                first_day: form.parse(&field("firstDay"))?,
                last_day: form.parse(&field("lastDay"))?,
                label_selector: form.parse(&field("selector"))?,
            });
        }
        Ok(windows)
    }

    fn rows(&self) -> Vec<Window> {
        let time_zone = self.stored.last().map_or("UTC", |window| &window.time_zone).to_owned();
        let blanks = std::iter::repeat(Window { time_zone, ..Window::default() });
        let count = self.visit.form.rows("start").max(self.stored.len() + 1);
        self.stored.iter().cloned().chain(blanks).take(count).collect()
    }
}

fn day_choices() -> ui::Choices {
    ui::choices(DAYS.map(|day| (ui::name_of(&day), format!("{day:?}"))))
}

fn day_names(window: &Window) -> Vec<String> {
    window.days.iter().map(ui::name_of).collect()
}
