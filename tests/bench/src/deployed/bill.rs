//! What counted calls cost at us-east-1 list prices.

use std::collections::BTreeMap;
use std::ops::{Add, Mul};

use dormouse_e2e::Call;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meter {
    LambdaTime,
    LambdaRequests,
    Queue,
    Scheduler,
    TableWrites,
    TableReads,
    Listings,
    FileReads,
    Decryptions,
}

impl Meter {
    /// Its name, dollars a million, and the amount a month that is always free.
    pub fn terms(self) -> (&'static str, f64, f64) {
        match self {
            Self::LambdaTime => ("Lambda, GB-seconds", 16.6667, 400e3),
            Self::LambdaRequests => ("Lambda, requests", 0.20, 1e6),
            Self::Queue => ("SQS FIFO, requests", 0.50, 1e6),
            Self::Scheduler => ("Scheduler, invocations", 1.0, 14e6),
            Self::TableWrites => ("DynamoDB, write units", 0.625, 0.0),
            Self::TableReads => ("DynamoDB, read units", 0.125, 0.0),
            Self::Listings => ("S3, listings and writes", 5.0, 0.0),
            Self::FileReads => ("S3, reads", 0.40, 0.0),
            Self::Decryptions => ("KMS, for each secret read", 3.0, 20e3),
        }
    }

    pub fn dollars(self, used: f64) -> f64 {
        used * self.terms().1 / 1e6
    }
}

#[derive(Clone, Default)]
pub struct Usage(pub BTreeMap<Meter, f64>);

impl Usage {
    pub fn of(meter: Meter, amount: f64) -> Self {
        Self([(meter, amount)].into())
    }

    pub fn invocation(seconds: f64, megabytes: f64) -> Self {
        Self::of(Meter::LambdaRequests, 1.0)
            + Self::of(Meter::LambdaTime, seconds * megabytes / 1024.0)
    }

    pub fn dollars(&self) -> f64 {
        self.0.iter().map(|(meter, used)| meter.dollars(*used)).sum()
    }

    pub fn dollars_beyond_free(&self) -> f64 {
        self.0.iter().map(|(meter, used)| meter.dollars((used - meter.terms().2).max(0.0))).sum()
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(meter, used)| *self.0.entry(meter).or_default() += used);
        self
    }
}

impl Mul<f64> for Usage {
    type Output = Self;

    fn mul(mut self, times: f64) -> Self {
        self.0.values_mut().for_each(|used| *used *= times);
        self
    }
}

/// Remembers each item, since DynamoDB bills a write by the larger of the old and the new.
#[derive(Default)]
pub struct Till {
    /// By key: its size, and its place in the index of due rows.
    items: BTreeMap<String, (usize, Value)>,
}

impl Till {
    pub fn count(&mut self, calls: &[Call]) -> Usage {
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|call| call.began);
        calls.into_iter().map(|call| self.count_one(call)).fold(Usage::default(), Add::add)
    }

    fn count_one(&mut self, call: &Call) -> Usage {
        match (call.service.as_str(), call.action.as_str()) {
            ("sqs", _) => Usage::of(Meter::Queue, 1.0),
            ("ssm", "GetParameter") => Usage::of(Meter::Decryptions, 1.0),
            ("s3", "GET") => Usage::of(Meter::FileReads, 1.0),
            ("s3", "LIST" | "PUT") => Usage::of(Meter::Listings, 1.0),
            // Only its invocations are billed.
            ("scheduler", _) => Usage::default(),
            ("dynamodb", "GetItem" | "Query") => {
                let found: Value = serde_json::from_slice(&call.response).unwrap();
                let items = found["Items"].as_array().into_iter().flatten().chain([&found["Item"]]);
                let units = items.map(size).sum::<usize>().div_ceil(4096).max(1);
                Usage::of(Meter::TableReads, units as f64)
            }
            ("dynamodb", "PutItem" | "DeleteItem") => self.write(&call.request, 1),
            ("dynamodb", "TransactWriteItems") => {
                let writes = call.request["TransactItems"].as_array().unwrap().iter();
                let writes = writes.map(|it| it.get("Put").unwrap_or(&it["Delete"]));
                writes.map(|write| self.write(write, 2)).fold(Usage::default(), Add::add)
            }
            other => panic!("{other:?} has no price"),
        }
    }

    fn write(&mut self, write: &Value, factor: usize) -> Usage {
        let (item, named) = (&write["Item"], write.get("Item").unwrap_or(&write["Key"]));
        let (key, due) = (format!("{} {}", named["pk"], named["sk"]), &item["due"]);
        let (old_size, old_due) =
            self.items.insert(key, (size(item), due.clone())).unwrap_or_default();
        let in_index = [&old_due, due].iter().filter(|it| !it.is_null() && old_due != *due).count();
        let units = old_size.max(size(item)).div_ceil(1024).max(1) * factor + in_index;
        Usage::of(Meter::TableWrites, units as f64)
    }
}

/// Its attributes' names and values, taking a number as its digits.
fn size(item: &Value) -> usize {
    let length = |value: &Value| value.get("S").unwrap_or(&value["N"]).as_str().map_or(0, str::len);
    item.as_object().into_iter().flatten().map(|(name, value)| name.len() + length(value)).sum()
}
