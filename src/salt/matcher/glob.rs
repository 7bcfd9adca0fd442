//! Shell patterns, as Python's `fnmatch.fnmatchcase` reads them.

/// A compiled shell pattern. Every text is a valid one, and a match costs at most pattern × text steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Glob(Form);

#[derive(Clone, Debug, PartialEq)]
enum Form {
    Literal(String),
    Pattern(Vec<Token>),
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Star,
    Any,
    Char(char),
    Class { negated: bool, ranges: Vec<(char, char)> },
}

impl Glob {
    pub fn new(pattern: &str) -> Glob {
        let chars: Vec<char> = pattern.chars().collect();
        let last_close = chars.iter().rposition(|&c| c == ']').unwrap_or(0);
        let mut tokens = Vec::new();
        let mut at = 0;
        while let Some(&c) = chars.get(at) {
            at += 1;
            match c {
                '*' if tokens.last() == Some(&Token::Star) => {}
                '*' => tokens.push(Token::Star),
                '?' => tokens.push(Token::Any),
                '[' if at < last_close => {
                    let (token, used) = class(&chars[at..=last_close]).unwrap_or((Token::Char('['), 0));
                    tokens.push(token);
                    at += used;
                }
                c => tokens.push(Token::Char(c)),
            }
        }
        let literal = tokens.iter().all(|token| matches!(token, Token::Char(_)));
        Glob(if literal { Form::Literal(pattern.to_owned()) } else { Form::Pattern(tokens) })
    }

    /// The one text that matches, if the pattern has no wildcard.
    pub fn literal(&self) -> Option<&str> {
        match &self.0 {
            Form::Literal(text) => Some(text),
            Form::Pattern(_) => None,
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        let tokens = match &self.0 {
            Form::Literal(literal) => return literal == text,
            Form::Pattern(tokens) => tokens,
        };
        // Only the latest star ever needs to take more, so there is one place to resume from.
        let mut resume = None;
        let (mut at, mut rest) = (0, text.chars());
        loop {
            if tokens.get(at) == Some(&Token::Star) {
                at += 1;
                if at == tokens.len() {
                    return true;
                }
                resume = Some((at, rest.clone()));
            }
            match (tokens.get(at), rest.next()) {
                (token, None) => return token.is_none(),
                (Some(token), Some(c)) if token.takes(c) => at += 1,
                _ => {
                    let Some((after_star, from)) = &mut resume else { return false };
                    from.next();
                    (at, rest) = (*after_star, from.clone());
                }
            }
        }
    }
}

impl Token {
    fn takes(&self, c: char) -> bool {
        match self {
            Token::Star | Token::Any => true,
            Token::Char(own) => *own == c,
            Token::Class { negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *negated
            }
        }
    }
}

/// Reads what follows a `[`: the class, and how many characters it took.
fn class(chars: &[char]) -> Option<(Token, usize)> {
    let mut negated = chars.first() == Some(&'!');
    let start = usize::from(negated);
    // The first member may itself be `]`.
    let end = start + 1 + chars.get(start + 1..)?.iter().position(|&c| c == ']')?;
    let mut ranges = Vec::new();
    let mut members = &chars[start..end];
    loop {
        let (range, rest) = match members {
            // Python drops backward ranges first, so a `!` behind them still negates.
            [low, '-', high, rest @ ..] if low > high => {
                members = rest;
                continue;
            }
            ['!', rest @ ..] if ranges.is_empty() && !negated => {
                (negated, members) = (true, rest);
                continue;
            }
            [low, '-', high, rest @ ..] => ((*low, *high), rest),
            [one, rest @ ..] => ((*one, *one), rest),
            [] => return Some((Token::Class { negated, ranges }, end + 1)),
        };
        ranges.push(range);
        members = rest;
    }
}
