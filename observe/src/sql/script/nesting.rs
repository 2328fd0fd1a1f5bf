//! Branches, pipelines and blocks that a script opens must close, or pgbench does not run it.

use super::Line;

/// Each is the number of the line that opened it.
#[derive(Default)]
pub(super) struct Nesting {
    /// With whether the branch has had its `\else`.
    branches: Vec<(usize, bool)>,
    pub pipeline: Option<usize>,
    has_had_a_pipeline: bool,
    block: Option<usize>,
}

impl Nesting {
    /// Each arm of a branch may close the same block or pipeline, so that is no fault.
    pub fn follow(&mut self, number: usize, line: &Line) -> Result<(), &'static str> {
        match (line, self.branches.last_mut()) {
            (Line::If(_), _) => self.branches.push((number, false)),
            (Line::ElseIf(_) | Line::Else | Line::EndIf, None) => {
                return Err("no \\if is open here");
            }
            (Line::ElseIf(_) | Line::Else, Some((_, true))) => {
                return Err("this \\if has already had its \\else");
            }
            (Line::Else, Some(branch)) => branch.1 = true,
            (Line::EndIf, _) => _ = self.branches.pop(),
            (Line::StartPipeline, _) => {
                (self.pipeline, self.has_had_a_pipeline) = (Some(number), true)
            }
            (Line::SyncPipeline | Line::EndPipeline, _) if !self.has_had_a_pipeline => {
                return Err("no \\startpipeline comes before this");
            }
            (Line::EndPipeline, _) => self.pipeline = None,
            (Line::Begin, _) => self.block = Some(number),
            (Line::End, _) => self.block = None,
            _ => {}
        }
        Ok(())
    }

    pub fn left_open(&self) -> Option<(usize, &'static str)> {
        let branch = self.branches.last().map(|it| (it.0, "this \\if has no \\endif"));
        branch
            .or(self.pipeline.map(|number| (number, "this pipeline has no \\endpipeline")))
            .or(self.block.map(|number| (number, "this transaction has no COMMIT")))
    }
}
