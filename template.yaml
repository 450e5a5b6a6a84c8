AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Dormouse, a personal AI agent for chat apps that sleeps until spoken to

Parameters:
  AgentConcurrency:
    Type: Number
    Default: 3
    MinValue: 2
    MaxValue: 1000
    Description: >-
      How many turns may run at once. Each may hold two Lambda slots, and a new account has 10 in all.
  AgentMemory:
    Type: Number
    Default: 640
    MinValue: 640
    MaxValue: 10240
    Description: >-
      The agent's memory in MB, by which its time is billed. Its share of a processor grows with it.
  AgentTimeout:
    Type: Number
    Default: 600
    MinValue: 10
    MaxValue: 900
    Description: >-
      Seconds that one invocation of the agent may last. A longer turn carries on in the next one.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: ^([^@\s]+@[^@\s]+\.[^@\s]+)?$
    ConstraintDescription: must be an email address, or empty
    Description: >-
      Optional. Who is told of dead letters, a stuck queue and errors. AWS mails a link to confirm.
  Channels:
    Type: String
    Default: ""
    AllowedPattern: ^((discord|whatsapp|dingtalk|qq|wecom|weixin|teams|matrix|email|mochat)(,|$))*$
    ConstraintDescription: >-
      must be empty, or any of discord, whatsapp, dingtalk, qq, wecom, weixin, teams, matrix, email, mochat,
      with commas and no spaces
    Description: >-
      Optional. The channels to add to Telegram, Slack and Feishu, such as discord,email.
      `dormouse connect` adds one when it is needed.

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasChannels: !Not [!Equals [!Ref Channels, ""]]
  # The sandbox needs Lambda's tenant isolation, which China and GovCloud lack.
  HasSandbox: !Not
    - !Or [!Equals [!Ref AWS::Partition, aws-cn], !Equals [!Ref AWS::Partition, aws-us-gov]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: 256
    Timeout: 15
    Environment:
      Variables:
        DORMOUSE_STACK: !Ref AWS::StackName
        DORMOUSE_TABLE: !Ref Table
        DORMOUSE_BUCKET: !Ref Bucket
        DORMOUSE_QUEUE_URL: !Ref Queue
        DORMOUSE_DEAD_LETTER_QUEUE_URL: !Ref DeadLetterQueue

Resources:
  # Data. It outlives the stack, and has no fixed name that would block the next one.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: due_pk, AttributeType: S }
        - { AttributeName: due, AttributeType: "N" }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: due_pk, KeyType: HASH }
            - { AttributeName: due, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: expires, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration: { Status: Enabled }
      LifecycleConfiguration:
        Rules:
          - Id: expire-old-versions
            Status: Enabled
            NoncurrentVersionExpiration: { NoncurrentDays: 30 }
            ExpiredObjectDeleteMarker: true
          - Id: expire-sandbox-parcels
            Status: Enabled
            Prefix: sandbox/
            ExpirationInDays: 1
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }
          # It is rewritten often, and can always be made again.
          - Id: expire-old-index
            Status: Enabled
            Prefix: index/
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }
          # The parts of uploads, and what one-off API requests brought.
          - Id: expire-pending
            Status: Enabled
            Prefix: blobs/owner/pending/
            ExpirationInDays: 7
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }
          # The agent erases these itself, as soon as it has the transcript.
          - Id: expire-recordings
            Status: Enabled
            Prefix: transcribe/
            ExpirationInDays: 1
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }
          # As SES stored it. It lasts as long as a dead letter.
          - Id: expire-mail
            Status: Enabled
            Prefix: mail/
            ExpirationInDays: 14
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }

  # It stays with the data, so that `dormouse deploy` can adopt it and `dormouse destroy` erase it.
  DataParameter:
    Type: AWS::SSM::Parameter
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Name: !Sub /dormouse/${AWS::StackName}/data/${Table}
      Type: String
      Value: !Ref Bucket

  # Doorbells. They only name a session: the work itself is in the table.

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      # Scheduler cannot give a message a dedup id.
      ContentBasedDeduplication: true
      # The least that Lambda accepts. The agent shortens it, and renews it while it runs. Should
      # the agent die before that, the tick rings past the hidden doorbell.
      VisibilityTimeout: !Ref AgentTimeout
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      MessageRetentionPeriod: 1209600 # 14 days

  # The agent

  Agent:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-agent }
    Properties:
      CodeUri: functions/agent
      Role: !GetAtt AgentRole.Arn
      MemorySize: !Ref AgentMemory
      Timeout: !Ref AgentTimeout
      # A long turn rings its own queue to carry on, under a hop limit of its own.
      RecursiveLoop: Allow
      LoggingConfig: { LogGroup: !Ref AgentLogs }
      Environment:
        Variables:
          DORMOUSE_SLOTS: !Ref AgentConcurrency
          DORMOUSE_SANDBOX: !If [HasSandbox, !Ref Sandbox, !Ref AWS::NoValue]
          DORMOUSE_SCHEDULE_GROUP: !Ref Schedules
          DORMOUSE_SCHEDULER_ROLE: !GetAtt SchedulerRole.Arn
          DORMOUSE_QUEUE_ARN: !GetAtt Queue.Arn
          DORMOUSE_TRIGGERS_URL: !GetAtt TriggersUrl.FunctionUrl
      Events:
        Doorbell:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref AgentConcurrency }

  AgentLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/agent
      RetentionInDays: 30

  AgentRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: agent
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AgentLogs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/due
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/*
              # Not config.toml or agent/: only the owner changes those.
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub ${Bucket.Arn}/workspace/*
                  - !Sub ${Bucket.Arn}/scopes/*
                  - !Sub ${Bucket.Arn}/blobs/*
                  - !Sub ${Bucket.Arn}/index/*
              # What is too large for the sandbox's payload.
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/sandbox/*
              - !If
                - HasSandbox
                - { Effect: Allow, Action: "lambda:InvokeFunction", Resource: !GetAtt Sandbox.Arn }
                - !Ref AWS::NoValue
              # For /forget. The old versions of the owner's other files are out of reach.
              - Effect: Allow
                Action: s3:ListBucketVersions
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: s3:DeleteObjectVersion
                Resource:
                  - !Sub ${Bucket.Arn}/workspace/USER.md
                  - !Sub ${Bucket.Arn}/workspace/memory/*
                  - !Sub ${Bucket.Arn}/workspace/skills/*/SKILL.md
                  - !Sub ${Bucket.Arn}/workspace/attachments/*
                  - !Sub ${Bucket.Arn}/workspace/.dormouse/*
                  - !Sub ${Bucket.Arn}/scopes/*
                  - !Sub ${Bucket.Arn}/blobs/*
                  - !Sub ${Bucket.Arn}/index/*
              - Effect: Allow
                Action:
                  - sqs:SendMessage
                  - sqs:ReceiveMessage
                  - sqs:ChangeMessageVisibility
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/*
              # Renewed OAuth tokens. Not the secrets that say where tokens are sent.
              - Effect: Allow
                Action: ssm:PutParameter
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/mcp-tokens/*
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/login-tokens/*
              # Jobs' alarms, and not the tick.
              - Effect: Allow
                Action: [scheduler:CreateSchedule, scheduler:DeleteSchedule]
                Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/job-*
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt SchedulerRole.Arn
                Condition:
                  StringEquals: { "iam:PassedToService": scheduler.amazonaws.com }
              # Any region: a profile routes to others, and the config may name another.
              - Effect: Allow
                Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                Resource:
                  - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:provisioned-model/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default
              # The config names the guardrail, and one of the standard tier runs through a profile.
              - Effect: Allow
                Action: bedrock:ApplyGuardrail
                Resource:
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:guardrail/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:guardrail-profile/*
              # Voice notes. Transcribe reads and writes the bucket with its caller's rights.
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObjectVersion]
                Resource: !Sub ${Bucket.Arn}/transcribe/*
              # IAM has no resource for this action.
              - Effect: Allow
                Action: transcribe:StartTranscriptionJob
                Resource: "*"
                Condition:
                  StringEqualsIfExists: { "transcribe:OutputBucketName": !Ref Bucket }
                  StringLikeIfExists: { "transcribe:OutputKey": "transcribe/*" }
              - Effect: Allow
                Action: [transcribe:GetTranscriptionJob, transcribe:DeleteTranscriptionJob]
                Resource: !Sub arn:${AWS::Partition}:transcribe:${AWS::Region}:${AWS::AccountId}:transcription-job/dormouse.${AWS::StackName}.*

  # The sandbox. A command can read this function's keys, so its role can do nothing but log.

  Sandbox:
    Type: AWS::Serverless::Function
    Condition: HasSandbox
    # It is not told the names of the table, the bucket or the queue.
    IgnoreGlobals: "*"
    Metadata:
      # `build-Sandbox` in the Makefile, which needs no Python of Lambda's version.
      BuildMethod: makefile
      ContextPath: .
      WorkingDirectory: .
    Properties:
      CodeUri: functions/sandbox
      Runtime: python3.13
      Handler: runner.handler
      Architectures: [x86_64]
      Role: !GetAtt SandboxRole.Arn
      MemorySize: 2048
      # The longest command, and time to move its files.
      Timeout: 270
      # The tenant is the scope: no two are ever run in one environment.
      TenancyConfig: { TenantIsolationMode: PER_TENANT }
      LoggingConfig: { LogGroup: !Ref SandboxLogs }

  SandboxLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/sandbox
      RetentionInDays: 30

  SandboxRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: sandbox
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SandboxLogs.Arn

  # The tick, which rings whatever is overdue. The agent puts jobs' alarms in the same group.

  Schedules:
    Type: AWS::Scheduler::ScheduleGroup

  Tick:
    Type: AWS::Scheduler::Schedule
    Properties:
      GroupName: !Ref Schedules
      ScheduleExpression: rate(1 minute)
      FlexibleTimeWindow: { Mode: "OFF" }
      Target:
        Arn: !GetAtt Queue.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        # The time keeps one tick from being dropped as a duplicate of the last.
        Input: '{"v":1,"kind":"tick","at":"<aws.scheduler.scheduled-time>"}'
        SqsParameters: { MessageGroupId: tick }
        RetryPolicy: { MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 3 }

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: scheduler.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
                aws:SourceArn: !GetAtt Schedules.Arn
      Policies:
        - PolicyName: ring
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Queue.Arn

  # The web app and the API. The URL is public; the function checks each request's cookie or key.

  Web:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-web }
    Properties:
      CodeUri: functions/web
      Role: !GetAtt WebRole.Arn
      # An API request waits nearly 10 minutes for its answer.
      Timeout: 630
      FunctionUrlConfig: { AuthType: NONE, InvokeMode: RESPONSE_STREAM }
      LoggingConfig: { LogGroup: !Ref WebLogs }
      Environment:
        Variables: { DORMOUSE_SLOTS: !Ref AgentConcurrency }

  WebLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/web
      RetentionInDays: 30

  # It calls no model, changes no transcript, and reads no secret but the API key.
  WebRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: web
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WebLogs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      - sign-in
                      - chats*
                      - feed#*
                      - seen#web:*
                      - seen#api:*
                      - inbox#web:*
                      - inbox#api:*
                      # Pairing, jobs, triggers, and undoing a Dream
                      - access#*
                      - chore#*
                      - trigger#*
                      - memory#*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/config.toml
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub ${Bucket.Arn}/blobs/*
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub ${Bucket.Arn}/workspace/*
                  - !Sub ${Bucket.Arn}/scopes/*
                  - !Sub ${Bucket.Arn}/agent/*
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/api/*

  # Webhooks: one binary, deployed for each platform under a role that reads only its secrets.
  # The URLs are public, as platforms need; the function checks each request's signature.

  WebhookPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["seen#*", "inbox#*", "access#*"]
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Bucket.Arn}/config.toml
          # To tell a missing config from a forbidden one.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
            Condition:
              StringEquals: { "s3:prefix": config.toml }

  Telegram:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-webhook }
    Properties:
      CodeUri: functions/webhook
      Role: !GetAtt TelegramRole.Arn
      FunctionUrlConfig: { AuthType: NONE }
      LoggingConfig: { LogGroup: !Ref TelegramLogs }
      Environment:
        Variables: { DORMOUSE_PLATFORM: telegram }

  TelegramLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/telegram
      RetentionInDays: 30

  TelegramRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns: [!Ref WebhookPolicy]
      Policies:
        - PolicyName: telegram
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt TelegramLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/channels/telegram/*

  Slack:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-webhook }
    Properties:
      CodeUri: functions/webhook
      Role: !GetAtt SlackRole.Arn
      FunctionUrlConfig: { AuthType: NONE }
      LoggingConfig: { LogGroup: !Ref SlackLogs }
      Environment:
        Variables: { DORMOUSE_PLATFORM: slack }

  SlackLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/slack
      RetentionInDays: 30

  SlackRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns: [!Ref WebhookPolicy]
      Policies:
        - PolicyName: slack
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SlackLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/channels/slack/*

  Feishu:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-webhook }
    Properties:
      CodeUri: functions/webhook
      Role: !GetAtt FeishuRole.Arn
      FunctionUrlConfig: { AuthType: NONE }
      LoggingConfig: { LogGroup: !Ref FeishuLogs }
      Environment:
        Variables: { DORMOUSE_PLATFORM: feishu }

  FeishuLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/feishu
      RetentionInDays: 30

  FeishuRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns: [!Ref WebhookPolicy]
      Policies:
        - PolicyName: feishu
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FeishuLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dormouse/${AWS::StackName}/secrets/channels/feishu/*

  # The other channels: the same binary again, for each that Channels names.

  More:
    Type: AWS::CloudFormation::Stack
    Condition: HasChannels
    Properties:
      TemplateURL: infra/channels.yaml
      Parameters:
        Stack: !Ref AWS::StackName
        Table: !Ref Table
        Bucket: !Ref Bucket
        Queue: !Ref Queue
        DeadLetters: !Ref DeadLetterQueue
        Policy: !Ref WebhookPolicy
        AgentRole: !Ref AgentRole
        Schedules: !Ref Schedules
        # A condition cannot search a list. It can see whether leaving a name out has changed it.
        Channels: !Ref Channels
        WithoutDiscord: !Join ["", !Split [discord, !Ref Channels]]
        WithoutWhatsapp: !Join ["", !Split [whatsapp, !Ref Channels]]
        WithoutDingtalk: !Join ["", !Split [dingtalk, !Ref Channels]]
        WithoutQq: !Join ["", !Split [qq, !Ref Channels]]
        WithoutWecom: !Join ["", !Split [wecom, !Ref Channels]]
        WithoutWeixin: !Join ["", !Split [weixin, !Ref Channels]]
        WithoutTeams: !Join ["", !Split [teams, !Ref Channels]]
        WithoutMatrix: !Join ["", !Split [matrix, !Ref Channels]]
        WithoutEmail: !Join ["", !Split [email, !Ref Channels]]
        WithoutMochat: !Join ["", !Split [mochat, !Ref Channels]]

  # Triggers: the webhook binary again, under a role that reads no config and no secret.
  # The URL is public; each trigger's own secret is in the path.

  Triggers:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dormouse-webhook }
    Properties:
      CodeUri: functions/webhook
      Role: !GetAtt TriggersRole.Arn
      FunctionUrlConfig: { AuthType: NONE }
      LoggingConfig: { LogGroup: !Ref TriggersLogs }
      Environment:
        Variables: { DORMOUSE_PLATFORM: triggers }

  TriggersLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /dormouse/${AWS::StackName}/triggers
      RetentionInDays: 30

  TriggersRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: triggers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt TriggersLogs.Arn
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["trigger#*"]
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["inbox#*", "seen#*", "trigger#*"]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Queue.Arn

  # Alarms. CloudWatch gives an account 10 alarms and 10 metrics of its own free: these are 4 and 2.

  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: HasAlarmEmail
    Properties:
      Subscription: [{ Protocol: email, Endpoint: !Ref AlarmEmail }]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub Some work failed ten times. Run `dormouse --stack ${AWS::StackName} status`, then `redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmEmail, [!Ref AlarmTopic], !Ref AWS::NoValue]

  StuckQueueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub Work has waited for half an hour. Run `dormouse --stack ${AWS::StackName} doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt Queue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800 # twice the longest invocation
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmEmail, [!Ref AlarmTopic], !Ref AWS::NoValue]

  CrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub The agent crashed or timed out. Run `dormouse --stack ${AWS::StackName} logs`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Agent }]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmEmail, [!Ref AlarmTopic], !Ref AWS::NoValue]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub The functions logged errors. Run `dormouse --stack ${AWS::StackName} logs --level error`.
      Namespace: !Sub Dormouse/${AWS::StackName}
      MetricName: Errors
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmEmail, [!Ref AlarmTopic], !Ref AWS::NoValue]

  Turns:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref AgentLogs
      FilterPattern: '{ $.message = "state finished" && $.span.state = "SAVE" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Turns, MetricValue: "1" }

  AgentErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref AgentLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  WebErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref WebLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  TelegramErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref TelegramLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  SlackErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SlackLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  FeishuErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref FeishuLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  TriggersErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref TriggersLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Dormouse/${AWS::StackName}", MetricName: Errors, MetricValue: "1" }

  # How `dormouse --stack NAME` finds all of the above

  ResourcesParameter:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !Sub /dormouse/${AWS::StackName}/resources
      Type: String
      Value: !Sub |-
        {
          "stack": "${AWS::StackName}",
          "table": "${Table}",
          "bucket": "${Bucket}",
          "queue_url": "${Queue}",
          "dead_letter_queue_url": "${DeadLetterQueue}",
          "function_urls": {
            "web": "${WebUrl.FunctionUrl}",
            "telegram": "${TelegramUrl.FunctionUrl}",
            "slack": "${SlackUrl.FunctionUrl}",
            "feishu": "${FeishuUrl.FunctionUrl}"
          }
        }

Outputs:
  NextStep:
    Description: Connect a chat app. `dormouse connect --help` lists them
    Value: !Sub dormouse --stack ${AWS::StackName} connect telegram
  WebApp:
    Description: Gives a link that signs you in to the web app
    Value: !Sub dormouse --stack ${AWS::StackName} open
  IfItIsSilent:
    Description: Checks the model, the channels and the queue, and says how to mend each
    Value: !Sub dormouse --stack ${AWS::StackName} doctor
  ApiBase:
    Description: The OpenAI-compatible API. Answers 401 until the config has an api.key
    Value: !Sub ${WebUrl.FunctionUrl}v1
  TelegramWebhook:
    Description: Answers 404 until Telegram is connected
    Value: !Sub ${TelegramUrl.FunctionUrl}webhooks/telegram
  SlackWebhook:
    Description: Answers 404 until Slack is connected
    Value: !Sub ${SlackUrl.FunctionUrl}webhooks/slack
  FeishuWebhook:
    Description: Answers 404 until Feishu is connected
    Value: !Sub ${FeishuUrl.FunctionUrl}webhooks/feishu
  TableName:
    Description: Conversations. Kept by `sam delete`, erased by `dormouse destroy`
    Value: !Ref Table
  BucketName:
    Description: Config, memory and files. Kept by `sam delete`, erased by `dormouse destroy`
    Value: !Ref Bucket
