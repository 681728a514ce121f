//! The text of a pattern.

use itertools::Itertools;

use crate::rank::MAX_RANK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// By its place among the names.
    Named(usize),
    Ellipsis,
}

/// One axis of a side, which may have no parts or several, or else an ellipsis by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub axes: Vec<Axis>,
    is_bracketed: bool,
}

impl Group {
    pub(super) fn is_bare_ellipsis(&self) -> bool {
        !self.is_bracketed && self.axes == [Axis::Ellipsis]
    }

    pub fn names(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().filter_map(|axis| if let Axis::Named(k) = *axis { Some(k) } else { None })
    }
}

/// The names, and the two sides. An error says what is wrong.
pub fn parse(text: &str) -> Result<(Vec<&str>, [Vec<Group>; 2]), String> {
    let Some((left, right)) = text.split("->").collect_tuple() else {
        return Err("it must have one ->, as in \"h w c -> c h w\"".into());
    };
    let mut names = Vec::new();
    let sides = [side(left, &mut names)?, side(right, &mut names)?];
    let name = |axis| if let Axis::Named(k) = axis { names[k] } else { "..." };

    let [left, right] =
        sides.each_ref().map(|side| side.iter().flat_map(|group| &group.axes).copied());
    for (own, other, place) in [(&left, &right, "left"), (&right, &left, "right")] {
        if let Some(twice) =
            own.clone().enumerate().find(|&(k, axis)| own.clone().take(k).contains(&axis))
        {
            return Err(format!("axis {:.80} is twice on the {place}", name(twice.1)));
        }
        if let Some(alone) = own.clone().find(|axis| !other.clone().contains(axis)) {
            return Err(format!("axis {:.80} is only on the {place}", name(alone)));
        }
    }
    if sides[0].iter().any(|group| group.is_bracketed && group.axes.contains(&Axis::Ellipsis)) {
        return Err("on the left, ... cannot be in brackets".into());
    }
    Ok((names, sides))
}

fn side<'a>(text: &'a str, names: &mut Vec<&'a str>) -> Result<Vec<Group>, String> {
    let (mut groups, mut open) = (Vec::new(), None::<Vec<Axis>>);
    for (count, token) in tokens(text).enumerate() {
        // Each axis may have its own brackets.
        if count > 3 * MAX_RANK {
            return Err(format!("a side has more than {MAX_RANK} axes"));
        }
        match (token, &mut open) {
            ("(", None) => open = Some(Vec::new()),
            ("(", Some(_)) => return Err("brackets cannot nest".into()),
            (")", None) => return Err("a ) closes nothing".into()),
            (")", Some(_)) => {
                groups.extend(open.take().map(|axes| Group { axes, is_bracketed: true }))
            }
            (_, Some(axes)) => axes.extend(axis(token, names)?),
            (_, None) => groups
                .push(Group { axes: Vec::from_iter(axis(token, names)?), is_bracketed: false }),
        }
    }
    if open.is_some() { Err("a ( is never closed".into()) } else { Ok(groups) }
}

/// Brackets, and the words between them and spaces.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split_whitespace().flat_map(|word| word.split_inclusive(['(', ')']));
    let parted = pieces.flat_map(|piece| {
        <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(['(', ')']).len()))
    });
    parted.filter(|token| !token.is_empty())
}

/// `None` for an axis of extent 1 that has no name.
fn axis<'a>(word: &'a str, names: &mut Vec<&'a str>) -> Result<Option<Axis>, String> {
    let is_name = word.starts_with(char::is_alphabetic)
        && word.chars().all(|symbol| symbol.is_alphanumeric() || symbol == '_');
    match word {
        "..." | "…" => Ok(Some(Axis::Ellipsis)),
        "1" => Ok(None),
        _ if is_name => {
            let known = names.iter().position(|&name| name == word);
            names.extend(known.is_none().then_some(word));
            Ok(Some(Axis::Named(known.unwrap_or(names.len() - 1))))
        }
        _ if word.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err(format!("axis {word:.80} needs a name, and its extent given apart"))
        }
        _ => Err(format!("{word:.80} is not the name of an axis, which starts with a letter")),
    }
}
