//! The command that starts a target once it is built.

use std::path::{Path, PathBuf};

use super::plan::Recipe;
use crate::config::{Role, Target};
use crate::lang::Lang;
use crate::lang::kit::{self, BuildError, Made, first_on_path, normalized};
use crate::process::CommandSpec;

pub async fn command(
    recipe: &Recipe,
    target: &Target,
    made: &Made,
) -> Result<CommandSpec, BuildError> {
    let argv = match &target.run {
        Some(run) => match recipe.lang {
            Some(lang) => lang.command(run, &target.dir, made)?,
            None => run.clone(),
        },
        None if matches!(target.role, Role::Client(_)) => {
            [made.entry()?, vec!["{server}".into()]].concat()
        }
        None => made.entry()?,
    };
    reject_broken_script(&argv, &target.dir, made)?;
    let mut path = made.path.clone();
    // A language's own build has seen to its tools.
    let has_tools = made.is_known && recipe.lang.is_some_and(|it| it.supplied(&argv).is_some());
    if !has_tools {
        path.extend(supply(&argv, &target.dir).await?);
    }
    let mut command = kit::command(argv, &target.dir);
    let ours = made
        .env
        .iter()
        .map(|(name, value)| (name.clone(), Some(value.clone())));
    command.env.extend(ours.chain(target.env.clone()));
    Ok(first_on_path(command, &path))
}

/// The folders with our own copies of tools that `command` calls.
pub async fn supply(command: &[String], dir: &Path) -> Result<Vec<PathBuf>, BuildError> {
    let mut path = Vec::new();
    for lang in Lang::all().filter(|lang| lang.supplied(command).is_some()) {
        path.extend(lang.supply(dir).await?);
    }
    Ok(path)
}

/// Only a script that the command names, since a broken neighbour may be another target's.
fn reject_broken_script(argv: &[String], dir: &Path, made: &Made) -> Result<(), BuildError> {
    for (file, line, problem) in &made.broken {
        let is_named = |word: &&String| normalized(&dir.join(word)) == *file;
        if let Some(name) = argv.iter().find(is_named) {
            let cause = problem.lines().last().unwrap_or_default();
            return Err(BuildError::Failed {
                message: format!("{name}:{line}: {cause}"),
                output: problem.clone(),
                place: Some((file.clone(), *line)),
            });
        }
    }
    Ok(())
}
