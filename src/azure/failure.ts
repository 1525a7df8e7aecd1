import { Failure, type Problem } from '../base/errors.js';
import { describeCause, type Cause } from './causes.js';

const AGAIN = 'then run the same command.';
const MOST_CAUSES = 5;

interface Advice extends Required<Pick<Problem, 'code' | 'next'>> {
  /** Tried on Azure's code and message, as `Code: message`. */
  pattern: RegExp;
  transient?: boolean;
}

const ADVICE: Advice[] = [
  {
    pattern: /^(RequestDisallowedBy\w+|PolicyViolation):/,
    code: 'azure-policy',
    next: `Meet the policy, as with azure.location, azure.tags or a pool's size, or ask its owner for an exemption, ${AGAIN}`,
  },
  {
    pattern: /^\w*(TooManyRequests|Throttl)\w*:/,
    code: 'azure-throttled',
    next: `Wait a few minutes, ${AGAIN}`,
    transient: true,
  },
  {
    pattern: /^(\w*Quota\w*|\w+LimitReached):|^OperationNotAllowed:[^]*quota/i,
    code: 'azure-quota',
    next: `Ask for more under Quotas in the Azure portal, or lower a pool's count or size, ${AGAIN}`,
  },
  {
    pattern: /^(SkuNotAvailable|\w*AllocationFailed|Overconstrained\w+):|\b(VM|machine) size\b|\bvmSize\b/i,
    code: 'azure-size',
    next: `Choose a size, zones and an image that go together here (\`az vm list-skus --location REGION\`), ${AGAIN}`,
  },
  {
    pattern: /^(\w*AuthorizationFailed|Forbidden):/,
    code: 'azure-permission',
    next: `Get the role Contributor on the resource group, and Network Contributor on an existing network, ${AGAIN}`,
  },
  {
    pattern: /^(\w*Authentication\w+|SubscriptionNotFound):/,
    code: 'azure-sign-in',
    next: `Sign in to the tenant that has azure.subscription, as with \`az login --tenant ID\`, ${AGAIN}`,
  },
  {
    pattern: /^(MissingSubscriptionRegistration|SubscriptionNotRegistered):/,
    code: 'azure-permission',
    next: `Have Microsoft.Compute and Microsoft.Network registered with \`az provider register\`, ${AGAIN}`,
  },
  {
    pattern: /^PropertyChangeNotAllowed:/,
    code: 'azure-machine-fixed',
    next: `Put the setting back, or remove that machine and delete it in Azure, ${AGAIN}`,
  },
  { pattern: /^ScopeLocked:/, code: 'azure-permission', next: `Have the lock removed (\`az lock list\`), ${AGAIN}` },
  { pattern: /^DeploymentActive\w*:/, code: 'azure-busy', next: `Let the other run end, ${AGAIN}` },
  {
    pattern: /^(AnotherOperationInProgress|RetryableError|NicReservedForAnotherVm|InternalServerError):/,
    code: 'azure-busy',
    next: `Wait a few minutes, ${AGAIN}`,
    transient: true,
  },
  {
    pattern: /^(InUse\w+|\w+InUse\w*|\w+CannotBeDeleted):/,
    code: 'azure-in-use',
    next: `Move or delete what uses it, ${AGAIN}`,
  },
];

const adviceFor = ({ code, message }: Cause): Advice | undefined =>
  ADVICE.find(({ pattern }) => pattern.test(`${code}: ${message}`));

/** Leads with a cause that has a remedy. A `final` one is the end of a deployment, which asking again does not change. */
export function failureOf(causes: Cause[], { final = false } = {}): Failure {
  const lead = causes.find(adviceFor) ?? causes[0] ?? { code: 'Unknown', message: 'Azure gave no reason.' };
  const advice = adviceFor(lead);
  const message = describeCause(lead);
  const others = [...new Set(causes.map(describeCause))].filter((line) => line !== message);
  const rest = others.length > MOST_CAUSES ? [`and ${others.length - MOST_CAUSES} more`] : [];
  const { code, next } = advice ?? { code: 'azure-failed', next: `Fix the cause, ${AGAIN}` };
  const evidence = [...others.slice(0, MOST_CAUSES), ...rest];
  return new Failure({ code, message, evidence, next }, { transient: !final && advice?.transient });
}
